//! What is known of a variable's value, and where an assignment applies.

use super::arg::{Arg, has_flag};

#[derive(Clone, Debug)]
pub enum Value {
    Known(String),
    /// Unknown, but a name or a number by where it comes from.
    Operand,
    /// Unknown, and perhaps an option.
    MaybeFlag,
    /// Unknown, and one of its possible values is an option.
    HasFlag,
}

impl Value {
    pub fn unknown(maybe_flag: bool) -> Self {
        if maybe_flag { Self::MaybeFlag } else { Self::Operand }
    }

    /// Any one of `args`.
    pub fn one_of(args: &[Arg]) -> Self {
        if args.iter().any(|arg| has_flag(&arg.text)) {
            return Self::HasFlag;
        }
        Self::unknown(args.iter().any(|arg| arg.maybe_flag))
    }

    pub fn may_have_flag(&self) -> bool {
        match self {
            Self::Known(text) => has_flag(text),
            Self::Operand => false,
            Self::MaybeFlag | Self::HasFlag => true,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// `name=value` alone. Programs see it only if the name was exported before.
    Shell,
    Exported,
    /// `name=value program`.
    Command,
}
