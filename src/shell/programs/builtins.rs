//! The shell's own commands that change its folder or variables.

use super::call::Call;
use crate::shell::arg::{Arg, Stream};
use crate::shell::syntax::name_length;
use crate::shell::value::{Scope, Value};
use crate::shell::walker::Walker;

pub fn cd(walker: &mut Walker, call: &Call) -> Stream {
    walker.folder = match call.options.operands.first() {
        None if call.name == "cd" => "~".to_owned(),
        // Going back most often leads to where the command began.
        None => String::new(),
        Some(folder) if folder.text == "-" => String::new(),
        Some(folder) if folder.text == "." => return Stream::NAMES,
        Some(folder) => walker.path(folder),
    };
    Stream::NAMES
}

/// `export`, `declare`, `local` and their like.
pub fn declare(walker: &mut Walker, call: &Call) -> Stream {
    let exports = call.name == "export" || call.options.has("-x");
    let scope = if exports { Scope::Exported } else { Scope::Shell };
    for operand in &call.options.operands {
        if name_length(&operand.text) < operand.text.len() {
            walker.assignment(operand, scope);
        } else if exports {
            walker.check_name(&operand.text, None, scope);
        }
    }
    if call.options.unknown.is_some() {
        walker.found.run(call.name, "has a flag that can make one variable stand for another");
    }
    Stream::default()
}

/// `read` and `mapfile`.
pub fn read(walker: &mut Walker, call: &Call) -> Stream {
    let value = match (call.input.names, &call.input.text) {
        (true, _) => Value::Operand,
        (false, Some(_)) => Value::HasFlag,
        (false, None) => Value::MaybeFlag,
    };
    for name in call.options.operands.iter().copied().chain(call.options.values("-a")) {
        set_variable(walker, name, value.clone());
    }
    Stream::NAMES
}

pub fn set_variable(walker: &mut Walker, name: &Arg, value: Value) {
    if name_length(&name.text) == name.text.len() {
        walker.assign(&name.text, value, Scope::Shell);
    } else {
        walker.found.run(name.shown(), "is a variable whose name is not plain");
    }
}

/// Commands whose operands may name variables: `test`, `let`, `unset`.
pub fn names(walker: &mut Walker, call: &Call) -> Stream {
    for arg in call.args {
        walker.check_subscript(&arg.text);
        match call.name {
            "let" => walker.note_counters(&arg.text),
            "unset" if walker.variables.contains_key(&*arg.text) => {
                walker.assign(&arg.text, Value::Operand, Scope::Shell);
            }
            _ => {}
        }
    }
    Stream::NAMES
}

pub fn set(walker: &mut Walker, call: &Call) -> Stream {
    // Both put later assignments in the environment of programs.
    let exports = call.options.has("-a -k")
        || call.options.values("-o").any(|it| matches!(&*it.text, "allexport" | "keyword"));
    if exports {
        walker.found.preparation("set -a", "can change what a program runs");
    }
    if call.options.operands.iter().any(|operand| operand.may_have_flag()) {
        walker.variables.insert("@".to_owned(), Value::HasFlag);
    }
    Stream::NAMES
}

pub fn source(walker: &mut Walker, call: &Call) -> Stream {
    let file = call.args.first().map_or("", Arg::shown);
    let piece = format!("{} {file}", call.name);
    if file.ends_with("/bin/activate") || file.ends_with("/.cargo/env") {
        walker.found.preparation(&piece, "runs a script");
    } else {
        walker.found.run(&piece, "runs a script");
    }
    Stream::default()
}
