//! The client side of the socket, for `gov hook`, `gov step` and the shims.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};

use super::protocol::{self, ANSWERED, TIMEOUT};
use crate::run_dir::RunDir;

pub const SOCKET_VARIABLE: &str = "GOV_SOCKET";

pub struct Client {
    pub run_dir: RunDir,
}

impl Client {
    pub fn of_socket(socket: &Path) -> Option<Self> {
        Some(Self { run_dir: RunDir { folder: socket.parent()?.to_owned() } })
    }

    /// The run that this process is inside. Some agents clear every variable but `PATH`, so that is searched too.
    pub fn surrounding() -> Option<Self> {
        if let Some(socket) = std::env::var_os(SOCKET_VARIABLE).filter(|socket| !socket.is_empty())
        {
            return Self::of_socket(&PathBuf::from(socket));
        }
        let path = std::env::var_os("PATH")?;
        std::env::split_paths(&path)
            .find_map(|bin| RunDir::of_bin(&bin))
            .map(|run_dir| Self { run_dir })
    }

    pub fn ask(&self, topic: &str, body: &[u8]) -> io::Result<String> {
        let stream = UnixStream::from(net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
        // Set first, so that they also bound the wait for a place in the queue of a run that is stopped.
        stream.set_write_timeout(Some(TIMEOUT))?;
        // A large payload takes longer to judge.
        stream.set_read_timeout(Some(TIMEOUT * (1 + (body.len() >> 23) as u32)))?;
        let mut answer = String::new();
        let mut exchange = || {
            let address = SocketAddrUnix::new(self.run_dir.socket())?;
            rustix::io::retry_on_intr(|| net::connect(&stream, &address))?;
            protocol::write_request(&stream, topic, body)?;
            loop {
                match (&stream).read_to_string(&mut answer) {
                    Err(error)
                        if error.kind() == io::ErrorKind::WouldBlock && self.run_dir.is_busy() => {}
                    read => return read,
                }
            }
        };
        exchange().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                io::Error::other("it did not answer in time")
            }
            _ => error,
        })?;
        answer
            .strip_prefix(ANSWERED)
            .map(String::from)
            .ok_or_else(|| io::Error::other("it gave no answer"))
    }

    pub fn is_gathering(&self) -> bool {
        std::env::var_os("GOV_PHASE").is_some_and(|phase| phase == "gather")
            || self.run_dir.gathering_mark().exists()
    }

    /// Logs that something was not judged. The run reads that log when it ends.
    pub fn note_missed(&self, reason: &str) {
        let log =
            std::fs::OpenOptions::new().create(true).append(true).open(self.run_dir.missed_log());
        let _ = log.and_then(|mut log| log.write_all(format!("{reason}\n").as_bytes()));
    }
}
