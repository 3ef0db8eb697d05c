//! Other systems have no kernel layer. The hook and the comparison still hold.

use std::process::Command;

use super::{Bounds, Method};

pub enum Cell {}

impl Cell {
    pub fn build(_method: Method, bounds: &Bounds) -> anyhow::Result<Self> {
        let _ = (&bounds.read_only, &bounds.writable);
        anyhow::bail!("it needs Linux")
    }

    pub fn apply(&self, _command: &mut Command) {
        match *self {}
    }
}
