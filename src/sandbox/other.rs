//! Only Linux has a sandbox. Elsewhere the hook and the comparison guard the workspace.

use std::process::Command;

use super::{Method, Policy};

pub enum Sandbox {}

impl Sandbox {
    pub fn build(_method: Method, policy: &Policy) -> anyhow::Result<Self> {
        let _ = (&policy.read_only, &policy.writable);
        anyhow::bail!("it needs Linux")
    }

    pub fn apply(&self, _command: &mut Command) {
        match *self {}
    }
}
