//! The system calls that a sealed command may not make, because Landlock does not see them.

use std::collections::BTreeMap;
use std::fs;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, Ge, Gt, Le, Lt, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// The families of socket that stay within a network namespace.
pub const NETWORK: [c_int; 3] = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// These change a file's mode, owner, times or attributes.
const METADATA: &[c_long] = &[
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    // `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr` have one number on every processor.
    452,
    463,
    466,
    469,
];
#[cfg(target_arch = "x86_64")]
const OLD_METADATA: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA: &[c_long] = &[];
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`, which work on a file opened to read.
const METADATA_IOCTLS: [u32; 3] = [0x4008_6602, 0x401c_5820, 0x4080_6685];
const IPC: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
/// The first argument of each is a process.
const SIGNALLING: [c_long; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_open,
];

/// Each call with the cases that are meant. With none, all are.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

#[derive(Default)]
pub struct Filter {
    refused: Calls,
    /// These succeed, and do nothing.
    skipped: Calls,
}

impl Filter {
    /// Sockets may be only of these `families`. Without `unix_sockets`, which needs a Landlock that tells
    /// the machine's from the command's own, none can be made that could connect or send to a path.
    pub fn new(families: &[c_int], unix_sockets: bool) -> anyhow::Result<Self> {
        let mut filter = Self::default();
        // A ring can make sockets without the call for it.
        filter.refuse_all(&[libc::SYS_io_uring_setup, libc::SYS_add_key, libc::SYS_keyctl]);
        let families = families.iter().copied().chain(unix_sockets.then_some(libc::AF_UNIX));
        match &Vec::from_iter(families.map(|family| (0, Ne, family as u32)))[..] {
            [] => filter.refuse_all(&[libc::SYS_socket]),
            other_family => filter.refuse(libc::SYS_socket, other_family)?,
        }
        if !unix_sockets {
            // The mask also matches `SOCK_RAW`, which makes a datagram socket.
            filter.refuse(libc::SYS_socketpair, &[(1, MaskedEq(0xe), libc::SOCK_DGRAM as u32)])?;
        }
        for typing in [libc::TIOCSTI, libc::TIOCLINUX] {
            filter.refuse(libc::SYS_ioctl, &[(1, Eq, typing as u32)])?;
        }
        Ok(filter)
    }

    /// For where no read-only mount and no namespace does that.
    pub fn keep_metadata_and_ipc(&mut self) -> anyhow::Result<()> {
        self.refuse_all(&[METADATA, OLD_METADATA, IPC].concat());
        for request in METADATA_IOCTLS {
            self.refuse(libc::SYS_ioctl, &[(1, Eq, request)])?;
        }
        // `touch` and copying set the times or mode of the file that they have just made, and fail if
        // they cannot. A filter cannot see which file that is.
        let path = |operator| {
            let condition = SeccompCondition::new(1, SeccompCmpArgLen::Qword, operator, 0)?;
            SeccompRule::new(vec![condition])
        };
        self.refused.insert(libc::SYS_utimensat, vec![path(Ne)?]);
        self.skipped.insert(libc::SYS_utimensat, vec![path(Eq)?]);
        self.skipped.insert(libc::SYS_fchmod, Vec::new());
        Ok(())
    }

    /// For where Landlock cannot keep signals in. Ids are handed out in order, so those from this
    /// process's up to the next one in use belong to no process that was there before it.
    pub fn spare_older_processes(&mut self) -> anyhow::Result<()> {
        let own = std::process::id();
        let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse::<u32>().ok());
        let next = ids.filter(|id| *id > own).min().unwrap_or(i32::MAX as u32);
        for call in SIGNALLING {
            // A negative id names a process group.
            self.refuse(call, &[(0, Lt, own)])?;
            self.refuse(call, &[(0, Ge, next), (0, Le, next.wrapping_neg())])?;
            self.refuse(call, &[(0, Gt, own.wrapping_neg())])?;
        }
        Ok(())
    }

    fn refuse_all(&mut self, calls: &[c_long]) {
        self.refused.extend(calls.iter().map(|call| (*call, Vec::new())));
    }

    /// Refuses `call` where all these comparisons of its arguments hold.
    fn refuse(&mut self, call: c_long, case: &[(u8, SeccompCmpOp, u32)]) -> anyhow::Result<()> {
        let conditions = case.iter().cloned().map(|(argument, operator, value)| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value.into())
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        self.refused.entry(call).or_default().push(rule);
        Ok(())
    }

    pub fn apply(self) -> anyhow::Result<()> {
        for (mut calls, error) in [(self.refused, libc::EPERM), (self.skipped, 0)] {
            if calls.is_empty() {
                continue;
            }
            if cfg!(target_arch = "x86_64") {
                // The same calls by their x32 numbers.
                calls.extend(calls.clone().into_iter().map(|(call, it)| (call | 1 << 30, it)));
            }
            let (action, arch) = (SeccompAction::Errno(error as u32), std::env::consts::ARCH);
            let filter = SeccompFilter::new(calls, SeccompAction::Allow, action, arch.try_into()?)?;
            seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn without_landlock_the_filter_alone_keeps_unix_sockets_out_of_reach() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _server = UnixListener::bind(&path).unwrap();
        // A filter holds for the thread that applies it.
        let works = |unix_sockets| {
            let attempts = || {
                Filter::new(&NETWORK, unix_sockets).unwrap().apply().unwrap();
                let connects = UnixStream::connect(&path).is_ok();
                [connects, UnixDatagram::pair().is_ok(), UnixStream::pair().is_ok()]
            };
            std::thread::scope(|scope| scope.spawn(attempts).join().unwrap())
        };
        assert_eq!([works(false), works(true)], [[false, false, true], [true; 3]]);
    }

    #[test]
    fn without_landlock_the_filter_alone_keeps_signals_from_older_processes() {
        let mut older = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let script = r#"for id in $0 -$0 $$; do kill -s CONT -- $id; printf $?; done"#;
        let mut shell = Command::new("sh");
        let restrict = || {
            let mut filter = Filter::default();
            filter.spare_older_processes().and_then(|()| filter.apply()).unwrap();
            Ok(())
        };
        // SAFETY: the C library keeps its allocator usable after a fork, and nothing else takes a lock.
        unsafe { shell.args(["-c", script, &older.id().to_string()]).pre_exec(restrict) };
        let statuses = shell.output().unwrap().stdout;
        older.kill().and_then(|()| older.wait()).unwrap();
        assert_eq!(statuses, b"110");
    }
}
