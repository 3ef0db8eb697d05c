//! Closes the ways out of `gov try` that namespaces leave open: sockets and named pipes on the
//! read-only disk, inherited descriptors, the terminal's input, and privileges.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::{fs, io};

use landlock::{
    AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Restricts this process and all that it starts. `private` is what it may write to.
pub fn apply(private: &[PathBuf]) -> anyhow::Result<()> {
    close_inherited()?;
    thread::set_no_new_privs(true)?;
    // Root keeps only what it needs to work in another user's checkout.
    let files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let kept = thread::capabilities(None)?.permitted & files;
    let inheritable = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable },
    )?;
    // The first version of Landlock would refuse every rename between folders.
    if landlock_handles(AccessFs::Refer) {
        landlock(private)?;
    }
    Ok(seccompiler::apply_filter(&filter(landlock_handles(AccessFs::ResolveUnix))?)?)
}

/// Pipes stay open, for a shell's `<(…)`.
fn close_inherited() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")?.flatten() {
        let is_pipe = fs::metadata(entry.path()).is_ok_and(|it| it.file_type().is_fifo());
        if let (Ok(fd @ 3..), false) = (entry.file_name().to_string_lossy().parse(), is_pipe) {
            // SAFETY: the call only sets a flag on a descriptor.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

fn landlock_handles(right: AccessFs) -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(right).is_ok()
}

fn landlock(private: &[PathBuf]) -> anyhow::Result<()> {
    let write: BitFlags<AccessFs> = AccessFs::WriteFile | AccessFs::Truncate;
    let rights = write | AccessFs::Refer | AccessFs::ResolveUnix;
    let mut ruleset = Ruleset::default().handle_access(rights)?.scope(Scope::Signal)?.create()?;
    for path in private {
        (&mut ruleset).add_rule(PathBeneath::new(PathFd::new(path)?, rights))?;
    }
    // For `> /dev/stderr`. A pipe takes no rule, and needs none.
    for output in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let _ = (&mut ruleset).add_rule(PathBeneath::new(output, write));
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Unless Landlock tells the machine's Unix sockets from the command's own, none can be made that
/// could connect or send to a path.
fn filter(unix_sockets: bool) -> anyhow::Result<BpfProgram> {
    let argument = |index, operator, value: u64| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value)
    };
    let only = |index, operator, value| SeccompRule::new(vec![argument(index, operator, value)?]);
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter();
    let other_family = families
        .chain(unix_sockets.then_some(libc::AF_UNIX))
        .map(|family| argument(0, SeccompCmpOp::Ne, family as u64));
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|it| only(1, SeccompCmpOp::Eq, it as _));
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]),
        (libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?),
        // A ring can make sockets without the call above.
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_keyctl, Vec::new()),
    ]);
    if !unix_sockets {
        // The mask also matches `SOCK_RAW`, which makes a datagram socket.
        let datagram = only(1, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM as u64)?;
        refused.insert(libc::SYS_socketpair, vec![datagram]);
    }
    if cfg!(target_arch = "x86_64") {
        // The same calls by their x32 numbers.
        refused.extend(refused.clone().into_iter().map(|(call, rules)| (call | 1 << 30, rules)));
    }
    let (denied, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    Ok(SeccompFilter::new(refused, SeccompAction::Allow, denied, arch.try_into()?)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    #[test]
    fn without_landlock_the_filter_alone_keeps_unix_sockets_out_of_reach() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _server = UnixListener::bind(&path).unwrap();
        // A filter holds for the thread that applies it.
        let works = |unix_sockets| {
            let attempts = || {
                seccompiler::apply_filter(&super::filter(unix_sockets).unwrap()).unwrap();
                let connects = UnixStream::connect(&path).is_ok();
                [connects, UnixDatagram::pair().is_ok(), UnixStream::pair().is_ok()]
            };
            std::thread::scope(|scope| scope.spawn(attempts).join().unwrap())
        };
        assert_eq!([works(false), works(true)], [[false, false, true], [true; 3]]);
    }
}
