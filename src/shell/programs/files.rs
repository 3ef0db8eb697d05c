//! Programs that change the files that they name.

use super::call::Call;
use crate::shell::arg::{Arg, Stream};
use crate::shell::change::Change;
use crate::shell::patch::patch_changes;
use crate::shell::walker::Walker;

pub fn tee(walker: &mut Walker, call: &Call) -> Stream {
    for file in &call.options.operands {
        if !walker.is_sink(file) {
            let text = walker.copy(call.input).text;
            let appends = call.options.has("-a --append");
            let change = if appends { Change::append(text) } else { Change::Whole(text) };
            walker.change_file(call.name, file, change);
        }
    }
    walker.copy(call.input)
}

fn change_each(walker: &mut Walker, call: &Call, change: &Change) -> Stream {
    if call.options.operands.is_empty() {
        walker.found.write(call.name, "makes changes");
    }
    for file in &call.options.operands {
        walker.change_file(call.name, file, change.clone());
    }
    Stream::default()
}

pub fn remove(walker: &mut Walker, call: &Call) -> Stream {
    change_each(walker, call, &Change::Delete)
}

pub fn touch(walker: &mut Walker, call: &Call) -> Stream {
    change_each(walker, call, &Change::Partial)
}

pub fn mkdir(walker: &mut Walker, call: &Call) -> Stream {
    if call.options.operands.is_empty() {
        walker.found.write(call.name, "makes changes");
    }
    for folder in &call.options.operands {
        let path = walker.path(folder);
        walker.found.folders.push(path);
    }
    Stream::default()
}

/// `cp`, `mv` and `install`.
pub fn copy(walker: &mut Walker, call: &Call) -> Stream {
    let operands = &call.options.operands[..];
    let folder = call.options.values("-t --target-directory").last();
    let (target, sources) = match (folder, operands) {
        (Some(folder), [_, ..]) => (folder, operands),
        (None, [sources @ .., target]) if !sources.is_empty() => (*target, sources),
        _ => {
            walker.found.write(call.name, "makes changes");
            return Stream::default();
        }
    };
    let into_folder = folder.is_some()
        || sources.len() > 1
        || target.text.ends_with('/')
        || matches!(&*target.text, "." | ".." | "~");
    for source in sources {
        let text = if call.name.ends_with("mv") { move_source(walker, source) } else { None };
        if !into_folder {
            walker.change_file(call.name, target, Change::Whole(text));
        } else if walker.spend(target.shown().len()) {
            let name = source.shown().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let path = format!("{}/{name}", target.shown().trim_end_matches('/'));
            walker.change_file(call.name, &Arg::literal(path), Change::Whole(text));
        }
    }
    Stream::default()
}

/// Notes that `source` is removed. If the command has just written it, as in
/// `sort a > tmp && mv tmp a`, it is a temporary file: that write is dropped and its text returned.
fn move_source(walker: &mut Walker, source: &Arg) -> Option<String> {
    let path = walker.path(source);
    let changes = &mut walker.found.changes;
    let written = changes.pop_if(|it| it.path == path && matches!(it.change, Change::Whole(_)));
    if let Some(Change::Whole(text)) = written.map(|it| it.change) {
        return text;
    }
    walker.found.change("mv", path, Change::Delete);
    None
}

pub fn dd(walker: &mut Walker, call: &Call) -> Stream {
    for arg in call.args {
        let is_output = arg.text.starts_with("of=");
        if is_output && !walker.is_sink(&arg.after(3)) {
            walker.change_file(call.name, &arg.after(3), Change::Whole(None));
        } else if arg.maybe_flag
            || !arg.text.starts_with(|c: char| c.is_ascii_alphabetic())
            || !arg.text.contains('=')
        {
            walker.found.run(call.name, "has an operand that may name its output");
        }
    }
    Stream::default()
}

pub fn apply_patch(walker: &mut Walker, call: &Call) -> Stream {
    let patch = call.args.first().map(Arg::shown).or(call.input.text.as_deref());
    let changes = patch.filter(|it| walker.spend(it.len())).map(patch_changes).unwrap_or_default();
    if changes.is_empty() {
        walker.found.write(call.name, "makes changes");
    }
    for file in changes {
        walker.change_file(call.name, &Arg::literal(file.path), file.change);
    }
    Stream::default()
}

/// `tar` takes its first word for flags even without a dash. The row `@tar` has the rest.
pub fn tar(walker: &mut Walker, call: &Call) -> Stream {
    let mut args = Vec::new();
    let mut rest = call.args;
    if let [letters, after @ ..] = rest
        && letters.text.len() < 20
        && letters.text.chars().all(|letter| letter.is_ascii_alphabetic())
    {
        rest = after;
        for letter in letters.text.chars() {
            args.push(Arg::literal(format!("-{letter}")));
            if "bCfFgHIKLNTVX".contains(letter) {
                args.extend(rest.split_off_first().map(|value| value.after(0)));
            }
        }
    }
    args.extend(rest.iter().map(|arg| arg.after(0)));
    walker.by_shared_row("@tar", call.name, &args, call.input)
}

/// With no second operand, the text goes to a file beside the first.
pub fn pdftotext(walker: &mut Walker, call: &Call) -> Stream {
    match call.options.operands[..] {
        [file, output] if output.text == "-" || walker.is_sink(output) => walker.read_file(file),
        _ => walker.found.write(call.name, "writes a file unless its last operand is `-`"),
    }
    Stream::default()
}
