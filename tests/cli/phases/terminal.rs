//! A command at a terminal of its own, and the person who answers it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

pub struct Terminal {
    keys: File,
    child: Child,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let keys = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&keys, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
        let (name, flags) =
            (ptsname(&keys, []).unwrap(), OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC);
        let screen = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
        command.stdin(screen()).stdout(screen()).stderr(screen());
        let take_terminal = || {
            rustix::process::setsid()?;
            // SAFETY: `signal` may be called after a fork. A test run in the background ignores Ctrl-C.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            Ok(rustix::process::ioctl_tiocsctty(std::io::stdin())?)
        };
        // SAFETY: the closure only makes system calls.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        Self { keys: keys.into(), child }
    }

    /// Waits for `question` to show, and types `keys`.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) {
        let mut shown = Vec::new();
        while !shown.ends_with(question.as_bytes()) {
            let (patience, mut byte) = (Timespec { tv_sec: 60, tv_nsec: 0 }, [0]);
            let ready =
                poll(&mut [PollFd::new(&self.keys, PollFlags::IN)], Some(&patience)) == Ok(1);
            let read = ready && self.keys.read_exact(&mut byte).is_ok();
            assert!(read, "no {question:?} in:\n{}", String::from_utf8_lossy(&shown));
            shown.extend(byte);
        }
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    pub fn status(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}
