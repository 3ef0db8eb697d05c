//! Listens on a run's socket.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::thread;

use crate::process::table;
use crate::run::handler::Handler;
use crate::run::socket::protocol::{self, ANSWERED, TIMEOUT};

/// Serves until the process ends. Each client gets a thread, so that a silent one holds up nobody.
pub fn start(socket: &Path, handler: Handler) -> io::Result<()> {
    let listener = UnixListener::bind(socket)?;
    let accept = move || {
        for stream in listener.incoming() {
            let handler = handler.clone();
            let spawn = |stream| thread::Builder::new().spawn(move || serve(&stream, &handler));
            // Out of threads or file descriptors, until a client is done.
            if stream.and_then(spawn).is_err() {
                thread::sleep(TIMEOUT / 100);
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}

fn serve(mut stream: &UnixStream, handler: &Handler) {
    let _ = stream.set_read_timeout(Some(TIMEOUT));
    let _ = stream.set_write_timeout(Some(TIMEOUT));
    let (topic, body) = match protocol::read_request(stream) {
        Ok(Some(request)) => request,
        Ok(None) => return,
        // Most likely a hook that was killed with its call. One that survives writes to the missed log itself.
        Err(error) => return tracing::debug!(%error, "a request could not be read"),
    };
    handler.hold_back(&body);
    let peer = || table::peer(stream);
    match catch_unwind(AssertUnwindSafe(|| handler.serve(&topic, &body, &peer))) {
        Ok(Some(answer)) => drop(stream.write_all([ANSWERED, &answer].concat().as_bytes())),
        Ok(None) => {}
        Err(_) => handler
            .lock()
            .session
            .gap("gov failed while it judged a call. Please report this as a bug"),
    }
}
