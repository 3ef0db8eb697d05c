//! Restricts a sealed command with Landlock and seccomp: beside namespaces, or in place of them.

use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::{fs, io};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::filter::{self, Filter};

/// Closes the ways out that namespaces leave open: sockets and named pipes on the read-only disk,
/// inherited descriptors, the terminal's input, and privileges. `private` is what it may write to.
pub fn beside_namespaces(private: &[PathBuf]) -> anyhow::Result<()> {
    drop_privileges()?;
    // The first version of Landlock would refuse every rename between folders.
    if handles(AccessFs::Refer) {
        let rights = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::Refer;
        landlock(rights | AccessFs::ResolveUnix, private)?;
    }
    Filter::new(&filter::NETWORK, handles(AccessFs::ResolveUnix))?.apply()
}

/// Whether [`alone`] can keep every file as it is.
pub fn works_alone() -> bool {
    handles(AccessFs::Truncate)
}

/// Seals with no namespaces: every write outside `private` fails, and there is no network at all.
pub fn alone(private: &[PathBuf], sees_only_itself: bool) -> anyhow::Result<()> {
    drop_privileges()?;
    let mut filter = Filter::new(&[], handles(AccessFs::ResolveUnix))?;
    filter.keep_metadata_and_ipc()?;
    if !sees_only_itself && strict().scope(Scope::Signal).is_err() {
        filter.spare_older_processes()?;
    }
    landlock(AccessFs::from_write(ABI::V9), private)?;
    filter.apply()
}

fn drop_privileges() -> io::Result<()> {
    close_inherited()?;
    thread::set_no_new_privs(true)?;
    // Root keeps only what it needs to work in another user's checkout.
    let files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let kept = thread::capabilities(None)?.permitted & files;
    let inheritable = CapabilitySet::empty();
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable };
    Ok(thread::set_capabilities(None, sets)?)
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

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn handles(right: AccessFs) -> bool {
    strict().handle_access(right).is_ok()
}

/// Grants `rights` only in `private`, as far as the kernel knows them.
fn landlock(rights: BitFlags<AccessFs>, private: &[PathBuf]) -> anyhow::Result<()> {
    let scopes = Scope::Signal | Scope::AbstractUnixSocket;
    let mut ruleset = Ruleset::default().handle_access(rights)?.scope(scopes)?.create()?;
    for path in private {
        (&mut ruleset).add_rule(PathBeneath::new(PathFd::new(path)?, rights))?;
    }
    let write = rights & (AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev);
    for device in ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"].map(PathFd::new) {
        device.ok().map(|it| (&mut ruleset).add_rule(PathBeneath::new(it, write))).transpose()?;
    }
    // For `> /dev/stderr`. A pipe takes no rule, and needs none.
    for output in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let _ = (&mut ruleset).add_rule(PathBeneath::new(output, write));
    }
    ruleset.restrict_self()?;
    Ok(())
}
