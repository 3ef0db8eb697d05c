//! Takes user namespaces from one command, in the ways that real machines do.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    /// None can be made.
    Docker,
    /// One can be made, and nothing is allowed in it.
    Ubuntu,
}

pub fn as_on(machine: Machine, command: &mut Command) -> &mut Command {
    let mut refused = BTreeMap::from([(libc::SYS_mount, Vec::new())]);
    if machine == Machine::Docker {
        let flag = libc::CLONE_NEWUSER as u64;
        let has_flag =
            SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag);
        refused.insert(libc::SYS_clone, vec![SeccompRule::new(vec![has_flag.unwrap()]).unwrap()]);
        refused.insert(libc::SYS_unshare, Vec::new());
    }
    let (denied, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(refused, SeccompAction::Allow, denied, arch.try_into().unwrap());
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: applying a filter only makes system calls.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(std::io::Error::other))
    }
}
