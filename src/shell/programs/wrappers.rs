//! Programs that run a command or a script which the text shows.

use super::call::Call;
use crate::shell::arg::{Arg, Stream, UNKNOWN};
use crate::shell::value::Scope;
use crate::shell::walker::Walker;

/// `env` and `sudo`, which take assignments before the command.
pub fn env(walker: &mut Walker, call: &Call) -> Stream {
    let mut command = call.tail();
    while let [first, rest @ ..] = command {
        match first.text.find('=') {
            Some(_) => walker.assignment(first, Scope::Command),
            None if first.text == "-" => {}
            None => break,
        }
        command = rest;
    }
    walker.subshell(|walker| {
        if let Some(folder) = call.options.values("-C -D --chdir").last() {
            walker.folder = walker.path(folder);
        }
        walker.wrapped(command, call.input)
    })
}

pub fn shell(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    match (call.tail(), &call.input.text) {
        _ if options.has("-n") && !options.has("-i") && !call.args.iter().any(is_plus_flag) => {}
        ([script, parameters @ ..], _) if options.has("-c") => {
            return inner_script(walker, call, script, parameters);
        }
        ([], Some(text)) => {
            let script = Arg { computed: call.input.partial, ..Arg::literal(text.as_str()) };
            return inner_script(walker, call, &script, &[]);
        }
        ([], None) => walker.found.run(call.name, "runs a script that the text does not show"),
        ([file, ..], _) => {
            walker.found.run(&format!("{} {}", call.name, file.shown()), "runs a script");
        }
    }
    Stream::default()
}

fn is_plus_flag(arg: &Arg) -> bool {
    arg.text.starts_with('+')
}

fn inner_script(walker: &mut Walker, call: &Call, script: &Arg, parameters: &[Arg]) -> Stream {
    if script.computed {
        walker.found.run(call.name, "runs a script that is put together as the command runs");
    }
    // What can be seen of such a script may still show a write.
    let functions = std::mem::take(&mut walker.functions);
    let output = walker
        .with_parameters(Some(parameters), |it| it.script(script.shown(), &Stream::default()));
    walker.functions = functions;
    output
}

/// `eval` and `watch`, which join their operands into a script.
pub fn eval(walker: &mut Walker, call: &Call) -> Stream {
    let words = call.tail();
    if words.iter().any(|word| word.computed || word.many) {
        walker.found.run(call.name, "runs a script that is put together as the command runs");
        return Stream::default();
    }
    let script = words.iter().map(Arg::shown).collect::<Vec<_>>().join(" ");
    walker.nested(|walker| walker.script(&script, call.input))
}

pub fn xargs(walker: &mut Walker, call: &Call) -> Stream {
    let maybe_flag = !call.input.names || call.options.has("-a --arg-file");
    let replacing = call.options.given("-I -i -J --replace").last();
    let mark = replacing.map(|flag| flag.value.as_ref().map_or("{}", |mark| &mark.text));
    let mut command = with_placeholder(call.tail(), mark.unwrap_or_default(), maybe_flag);
    if mark.is_none() && !command.is_empty() {
        command.push(Arg { many: true, ..Arg::unknown("{}", maybe_flag) });
    }
    let output = walker.wrapped(&command, &Stream::default());
    Stream { names: output.names || !maybe_flag && command.is_empty(), ..Stream::default() }
}

/// `command` with an unknown name in place of each `mark`.
pub fn with_placeholder<'a>(command: &'a [Arg], mark: &str, maybe_flag: bool) -> Vec<Arg<'a>> {
    let fill = |arg: &'a Arg| {
        if mark.is_empty() || !arg.text.contains(mark) {
            return arg.after(0);
        }
        // In a script, the name is then like a variable that holds a file.
        let variable = if maybe_flag { "${item}" } else { "${file}" };
        Arg {
            text: arg.text.replace(mark, UNKNOWN.encode_utf8(&mut [0])).into(),
            spelling: Some(arg.shown().replace(mark, variable)),
            maybe_flag: arg.maybe_flag || maybe_flag && arg.text.starts_with(mark),
            computed: arg.computed || maybe_flag,
            many: arg.many,
        }
    };
    command.iter().map(fill).collect()
}
