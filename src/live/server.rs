//! Listens on a run's socket.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::handler::SharedHandler;
use crate::process::stop::StopOrder;
use crate::process::table;
use crate::socket::protocol::{self, ANSWERED, TIMEOUT};

/// Each thread serves one client at a time, and another is started when all are busy, so that a silent
/// client holds up nobody.
const MOST_THREADS: usize = 512;
/// Threads that stay for the next client.
const MOST_IDLE: usize = 4;

pub struct Server {
    pool: Arc<Pool>,
    socket: PathBuf,
}

struct Pool {
    listener: UnixListener,
    handler: SharedHandler,
    stop: Arc<StopOrder>,
    threads: AtomicUsize,
    idle: AtomicUsize,
    closed: AtomicBool,
}

impl Server {
    pub fn start(socket: &Path, handler: SharedHandler) -> io::Result<Self> {
        let listener = UnixListener::bind(socket)?;
        let stop = Arc::clone(&handler.lock().stop);
        let pool = Arc::new(Pool {
            listener,
            handler,
            stop,
            threads: 0.into(),
            idle: 0.into(),
            closed: false.into(),
        });
        Pool::grow(&pool)?;
        Ok(Self { pool, socket: socket.to_owned() })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.pool.closed.store(true, SeqCst);
        let _ = std::fs::remove_file(&self.socket);
    }
}

impl Pool {
    fn grow(pool: &Arc<Self>) -> io::Result<()> {
        let own = Arc::clone(pool);
        pool.threads.fetch_add(1, SeqCst);
        std::thread::Builder::new().spawn(move || Self::work(&own)).map(drop).inspect_err(|_| {
            pool.threads.fetch_sub(1, SeqCst);
        })
    }

    fn work(pool: &Arc<Self>) {
        while pool.idle.fetch_add(1, SeqCst) < MOST_IDLE && !pool.closed.load(SeqCst) {
            let accepted = pool.listener.accept();
            if pool.idle.fetch_sub(1, SeqCst) == 1 && pool.threads.load(SeqCst) < MOST_THREADS {
                let _ = Self::grow(pool);
            }
            match accepted {
                Ok((stream, _)) => pool.serve(&stream),
                // Out of file descriptors, until a client is done.
                Err(_) => std::thread::sleep(TIMEOUT / 100),
            }
        }
        pool.idle.fetch_sub(1, SeqCst);
        pool.threads.fetch_sub(1, SeqCst);
    }

    fn serve(&self, mut stream: &UnixStream) {
        let _ = stream.set_read_timeout(Some(TIMEOUT));
        let _ = stream.set_write_timeout(Some(TIMEOUT));
        let (topic, body) = match protocol::read_request(stream) {
            Ok(Some(request)) => request,
            Ok(None) => return,
            // Most likely a hook that was killed with its call. One that survives writes to the missed log itself.
            Err(error) => return tracing::debug!(%error, "a request could not be read"),
        };
        self.stop.hold_back();
        let peer = || table::peer(stream);
        match catch_unwind(AssertUnwindSafe(|| self.handler.lock().serve(&topic, &body, &peer))) {
            Ok(Some(answer)) => drop(stream.write_all([ANSWERED, &answer].concat().as_bytes())),
            Ok(None) => {}
            Err(_) => self
                .handler
                .lock()
                .gap("gov failed while it judged a call. Please report this as a bug"),
        }
    }
}
