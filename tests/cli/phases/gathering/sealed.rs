//! `gov try`.

use std::io::{BufRead, BufReader, Read};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// A repository whose neighbours are not hidden by the private `/tmp`, if `gov try` works here.
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::under("/var/tmp");
    sandbox.write("app.py", "old\n");
    fs::create_dir(&sandbox.state).unwrap();
    shell(&sandbox, "git init -q -b main; git add .; git commit -qm Start");
    let ran = sandbox.gov(&["try", "--", "true"]);
    if ran.status != Some(0) {
        skip_without_confinement(&ran.exits(125).stderr);
        return None;
    }
    Some(sandbox)
}

fn sealed(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.gov(&["try", "--", "sh", "-c", script])
}

#[test]
fn writes_to_the_workspace_and_to_tmp_succeed_and_do_not_last() {
    let Some(project) = project() else { return };
    // The second lies in the `/tmp` that is replaced.
    for sandbox in [project, repository()] {
        let (before, outer) = (tree(&sandbox), tempfile::NamedTempFile::new_in("/tmp").unwrap());
        let script = format!(
            "set -e; echo new > app.py; mkdir d; mv app.py d; git checkout -q app.py; cat d/app.py app.py; \
             [ ! -e {0} ]; echo x > {0}; echo x > /dev/shm/a; echo said > /dev/stderr",
            outer.path().display()
        );
        assert_eq!(sealed(&sandbox, &script).exits(0).says("said").stdout, "new\nold\n");
        assert_eq!((tree(&sandbox), fs::read(outer.path()).unwrap()), (before, Vec::new()));
    }
}

#[test]
fn output_and_status_are_the_command_s() {
    let Some(mut sandbox) = project() else { return };
    let ran = sealed(&sandbox, "echo out; echo err >&2; exit 7").exits(7);
    assert_eq!([ran.stdout, ran.stderr], ["out\n", "err\n"]);
    assert_eq!(sealed(&sandbox, "kill -TERM $$").status, None);
    sandbox.gov(&["try", "--", "no-such-program"]).exits(127);
    sandbox.gov(&["try", "--", "./app.py"]).exits(126);
    sandbox.gov(&["try"]).exits(125);
    sandbox.work = sandbox.write("sub/file", "").parent().unwrap().to_owned();
    let script = "echo in | gov try -- sh -c 'cat; cat ../app.py > /dev/stdout' | cat; \
        gov try -- sh -c 'echo log > /dev/stdout' > ~/log; cat ~/log";
    assert_eq!((shell(&sandbox, script).as_str(), layers(&sandbox)), ("in\nold\nlog\n", 0));
}

#[test]
fn a_signal_is_forwarded_and_nothing_is_left_running() {
    let Some(sandbox) = project() else { return };
    for (signal, status) in [(Signal::TERM, Some(9)), (Signal::KILL, None)] {
        let script = "trap 'exit 9' TERM; sleep 600 & echo ready; wait";
        let mut gov = sandbox.command(&["try", "--", "sh", "-c", script]);
        let mut gov = gov.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(gov.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        kill_process(Pid::from_child(&gov), signal).unwrap();
        // The pipe ends only once `sleep` has ended too.
        output.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(gov.wait().unwrap().code(), status);
    }
}

#[test]
fn a_file_outside_the_workspace_cannot_be_changed() {
    let Some(sandbox) = project() else { return };
    let outside = sandbox.write(sandbox.home.join("notes"), "mine\n");
    shell(&sandbox, "ln -s ~/notes link");
    let script = "cat ~/notes; echo x >> ~/notes; echo x > link; chmod 0 ~/notes; rm -f ~/notes; \
        touch ~/new; echo x >&3";
    let run = format!("gov try -- sh -c '{script}' 3>> ~/notes || true");
    assert_eq!(shell(&sandbox, &run), "mine\n");
    assert_eq!(fs::read_to_string(outside).unwrap(), "mine\n");
    assert_eq!(shell(&sandbox, "ls ~"), "notes\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_machine_s_servers_and_sockets_cannot_be_reached() {
    use std::io::ErrorKind;
    use std::net::TcpListener;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
    const CLIENT: &str = r#"
import sys
from socket import *
def reaches(family, kind, address):
    try:
        client = socket(family, kind)
        client.connect(address)
        return client.send(b"x")
    except OSError:
        return 0
port, name, *paths, datagrams = sys.argv[1:]
own = create_server(("127.0.0.1", 0))
print(reaches(AF_INET, SOCK_STREAM, own.getsockname()), reaches(AF_INET, SOCK_STREAM, ("127.0.0.1", int(port))),
      *[reaches(AF_UNIX, SOCK_STREAM, it) for it in ["\0" + name, *paths]], reaches(AF_UNIX, SOCK_DGRAM, datagrams))
"#;
    let Some(sandbox) = project() else { return };
    let name = sandbox.root.display().to_string();
    let paths = ["home/socket", "work/socket", "home/datagrams"].map(|it| format!("{name}/{it}"));
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let _sockets = (
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        [&paths[0], &paths[1]].map(|path| UnixListener::bind(path).unwrap()),
        UnixDatagram::bind(&paths[2]).unwrap(),
    );
    let port = server.local_addr().unwrap().port().to_string();
    let client = ["python3", "-c", CLIENT, &port, &name, &paths[0], &paths[1], &paths[2]];
    let inside = sandbox.gov(&[&["try", "--"], &client[..]].concat());
    assert_eq!(inside.exits(0).stdout, "1 0 0 0 0 0\n");
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let outside = Ran::of(sandbox.program(client[0]).args(&client[1..]));
    assert_eq!(outside.exits(0).stdout, "1 1 1 1 1 1\n");
}

#[test]
fn while_gathering_it_sees_the_layer_and_leaves_it_as_it_was() {
    let Some(mut sandbox) = project() else { return };
    let script =
        "echo built > out; gov try -- sh -c 'cat out; echo x > out; rm app.py'; cat out app.py";
    assert_eq!(gather(&sandbox, "overlay", &[], script).exits(0).stdout, "built\nbuilt\nold\n");
    // `GOV_DIR` is then a mount inside the workspace, on which the kernel allows no plain overlay.
    sandbox.state = sandbox.work.join("sub/state");
    sandbox.write("sub/large", vec![b'x'; 2 << 20]);
    assert_eq!(gather(&sandbox, "overlay", &[], script).exits(0).stdout, "built\nbuilt\nold\n");
    let script =
        "gov try -- sh -c 'touch \"$GOV_DIR/new\" .git/new; echo >> sub/large; wc -c < sub/large'";
    assert_eq!(gather(&sandbox, "overlay", &[], script).exits(0).stdout.trim(), "2097152");
    assert_eq!([contents(&sandbox, "sub/state/new"), contents(&sandbox, ".git/new")], [None, None]);
}

#[test]
fn where_it_cannot_seal_it_runs_nothing() {
    let mut sandbox = repository();
    sandbox.work = "/".into();
    assert_eq!(sealed(&sandbox, "echo ran").exits(125).says("cannot seal").stdout, "");
}
