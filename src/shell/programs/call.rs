//! One call of a program, as its handler receives it.

use crate::shell::arg::{Arg, Stream};
use crate::shell::options::Options;

/// A longer script for `sed` or `awk` is not analysed. Linux allows no longer argument.
pub const MAX_SCRIPT: usize = 128 << 10;

pub struct Call<'a> {
    /// The program and its subcommands.
    pub name: &'a str,
    /// All that follows them.
    pub args: &'a [Arg<'a>],
    /// The same, read by the program's row.
    pub options: &'a Options<'a>,
    pub input: &'a Stream,
}

impl Call<'_> {
    /// The arguments from the first operand on, for a program whose flags end there.
    pub fn tail(&self) -> &[Arg<'_>] {
        &self.args[self.args.len() - self.options.operands.len()..]
    }
}
