//! Only Linux has a sandbox. Elsewhere the hook and the comparison guard the workspace.

use std::io;
use std::path::Path;
use std::process::Command;

use super::{Method, Policy};
use crate::exit::Exit;

pub fn run_sealed(_policy: Policy, _command: Command) -> anyhow::Result<Exit> {
    anyhow::bail!("it needs Linux")
}

pub enum Sandbox {}

impl Sandbox {
    pub fn build(_method: Method, policy: &Policy) -> anyhow::Result<Self> {
        let _ = (&policy.read_only, &policy.writable);
        anyhow::bail!("it needs Linux")
    }

    pub fn apply(&self, _command: &mut Command) {
        match *self {}
    }

    pub fn keep(&self, _file: &Path) -> io::Result<()> {
        match *self {}
    }
}
