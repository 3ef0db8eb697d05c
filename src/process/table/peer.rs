//! The process at the other end of a Unix socket.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use super::Pid;

#[cfg(target_os = "linux")]
const OPTION: (i32, i32) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
#[cfg(target_vendor = "apple")]
const OPTION: (i32, i32) = (libc::SOL_LOCAL, libc::LOCAL_PEERPID);

/// It has no id here if it is in another process namespace.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
pub fn peer(stream: &UnixStream) -> Option<Pid> {
    // Both answers start with the process id, and Linux cuts its own to the size that is asked for.
    let mut pid: libc::pid_t = 0;
    let mut size = size_of_val(&pid) as libc::socklen_t;
    let (socket, (level, name)) = (stream.as_raw_fd(), OPTION);
    // SAFETY: the kernel writes at most `size` bytes to `pid`.
    unsafe { libc::getsockopt(socket, level, name, (&raw mut pid).cast(), &raw mut size) };
    Pid::from_raw(pid)
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
pub fn peer(_stream: &UnixStream) -> Option<Pid> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_known_by_its_process_id() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
        let _client = UnixStream::connect(path).unwrap();
        assert_eq!(peer(&listener.accept().unwrap().0), Some(rustix::process::getpid()));
    }
}
