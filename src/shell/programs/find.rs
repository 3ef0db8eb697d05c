//! `find` and `fd`, whose arguments can delete, write and run other programs.

use super::call::Call;
use super::wrappers::with_placeholder;
use crate::shell::arg::{Arg, Stream, has_word};
use crate::shell::change::Change;
use crate::shell::classification::quote;
use crate::shell::walker::Walker;

/// The options, tests and actions of GNU and BSD `find` that only select or print.
const WITHOUT_VALUE: &str = "H L P E X d s x - O1 O2 O3 a and o or not true false print print0 ls \
    prune quit depth daystart follow mount xdev noleaf warn nowarn empty executable readable \
    writable nouser nogroup help version ignore_readdir_race noignore_readdir_race";
const WITH_VALUE: &str = "name iname path ipath wholename iwholename regex iregex lname ilname \
    type xtype maxdepth mindepth regextype size perm user group uid gid links inum samefile fstype \
    amin atime cmin ctime mmin mtime Bmin Btime used anewer cnewer context printf files0-from flags D";

/// How many values follow `word`; `None` if it is not known to be harmless.
fn values_after(word: &str) -> Option<usize> {
    let name = word.strip_prefix('-')?;
    let takes_value = name.starts_with("newer") || has_word(WITH_VALUE, name);
    (takes_value || has_word(WITHOUT_VALUE, name)).then_some(usize::from(takes_value))
}

pub fn find(walker: &mut Walker, call: &Call) -> Stream {
    let mut rest = call.args;
    let mut names = true;
    while let Some(arg) = rest.split_off_first() {
        match &*arg.text {
            "-delete" => walker.found.write("find -delete", "removes files"),
            flag @ ("-fprint" | "-fprint0" | "-fprintf" | "-fls") => {
                if let Some(file) = rest.split_off_first().filter(|file| !walker.is_sink(file)) {
                    walker.change_file(&format!("find {flag}"), file, Change::Whole(None));
                }
                rest = rest.get(usize::from(flag == "-fprintf")..).unwrap_or_default();
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |at: &usize| match &*rest[*at].text {
                    "+" => *at > 0 && rest[at - 1].text == "{}",
                    word => word == ";",
                };
                let end = (0..rest.len()).find(ends).unwrap_or(rest.len());
                let many = rest.get(end).is_some_and(|mark| mark.text == "+");
                let mut command = with_placeholder(&rest[..end], "{}", false);
                if let Some(last) = command.last_mut() {
                    last.many |= many;
                }
                names &= walker.wrapped(&command, &Stream::default()).names;
                rest = rest.get(end + 1..).unwrap_or_default();
            }
            word => match values_after(word) {
                Some(count) => rest = rest.get(count..).unwrap_or_default(),
                None if word.starts_with('-') || arg.maybe_flag => {
                    let why =
                        format!("has {}, which is not known to be harmless", quote(arg.shown()));
                    walker.found.run("find", why);
                }
                None => {}
            },
        }
    }
    Stream { names, ..Stream::default() }
}

/// The row `@fd` has the flags. What follows `-x` is a command, up to a `;`.
pub fn fd(walker: &mut Walker, call: &Call) -> Stream {
    let mut own = Vec::new();
    let mut rest = call.args;
    while let Some(arg) = rest.split_off_first() {
        if !matches!(&*arg.text, "-x" | "--exec" | "-X" | "--exec-batch") {
            own.push(arg.after(0));
            continue;
        }
        let end = rest.iter().position(|word| word.text == ";").unwrap_or(rest.len());
        let mut command = with_placeholder(&rest[..end], "{}", false);
        if !rest[..end].iter().any(|word| word.text.contains("{}")) {
            command.push(Arg::unknown("{}", false));
        }
        if let (Some(last), "-X" | "--exec-batch") = (command.last_mut(), &*arg.text) {
            last.many = true;
        }
        walker.wrapped(&command, &Stream::default());
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    walker.by_shared_row("@fd", call.name, &own, call.input)
}
