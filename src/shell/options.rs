//! Reads a program's arguments as the program would, by its row of the table.

use super::arg::{Arg, UNKNOWN, has_word};
use super::table::{Effect, Flag, Spec, Takes, Trait};

/// A flag that the row knows.
pub struct ParsedFlag<'a> {
    pub name: &'static str,
    pub value: Option<Arg<'a>>,
    pub effect: Effect,
}

#[derive(Default)]
pub struct Options<'a> {
    pub flags: Vec<ParsedFlag<'a>>,
    pub operands: Vec<&'a Arg<'a>>,
    /// The first flag that the row does not know, without its value.
    pub unknown: Option<&'a str>,
    /// The first word that may turn out to be a flag.
    pub possible_flag: Option<&'a Arg<'a>>,
    /// `--` has ended the flags.
    pub ended: bool,
}

impl<'a> Options<'a> {
    /// `names` are separated by spaces.
    pub fn given(&self, names: &str) -> impl Iterator<Item = &ParsedFlag<'a>> {
        self.flags.iter().filter(move |flag| has_word(names, flag.name))
    }

    pub fn has(&self, names: &str) -> bool {
        self.given(names).next().is_some()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &Arg<'a>> {
        self.given(names).filter_map(|flag| flag.value.as_ref())
    }

    pub fn with_effect(&self, effect: Effect) -> Option<&ParsedFlag<'a>> {
        self.flags.iter().find(|flag| flag.effect == effect)
    }

    /// Parses the flags at the start of `args`, and returns the rest.
    pub fn take_flags(
        &mut self,
        spec: &Spec,
        mut args: &'a [Arg<'a>],
        is_subcommand: impl Fn(&str) -> bool,
    ) -> &'a [Arg<'a>] {
        while let [arg, rest @ ..] = args {
            if self.ended || arg.text.len() < 2 || !arg.text.starts_with('-') {
                break;
            }
            if is_subcommand(&arg.text) {
                break;
            }
            args = rest;
            if arg.text == "--" {
                self.ended = true;
            } else {
                self.take_flag(spec, arg, &mut args);
            }
        }
        args
    }

    /// Parses all of `args`, flags and operands in any order.
    pub fn take_all(&mut self, spec: &Spec, mut args: &'a [Arg<'a>]) {
        let flags_first = spec.is(Trait::FlagsFirst);
        while let [operand, rest @ ..] = self.take_flags(spec, args, |_| false) {
            if operand.maybe_flag && !self.ended {
                self.possible_flag.get_or_insert(operand);
            }
            self.operands.push(operand);
            self.ended |= flags_first;
            args = rest;
        }
    }

    fn take_flag(&mut self, spec: &Spec, arg: &'a Arg<'a>, rest: &mut &'a [Arg<'a>]) {
        let text = &*arg.text;
        let name = text.split_once('=').map_or(text, |(name, _)| name);
        let is_long = text.starts_with("--");
        if is_long || name.len() > 2 || spec.is(Trait::SingleDash) {
            let attached = (name.len() < text.len()).then(|| arg.after(name.len() + 1));
            if let Some(flag) = entry(spec, name).or_else(|| long_entry(spec, name)) {
                return self.push(spec, flag, attached, rest);
            }
            if is_long || spec.is(Trait::SingleDash) {
                self.unknown.get_or_insert(if name.contains(UNKNOWN) { arg.shown() } else { name });
                return;
            }
        }
        for (at, letter) in text.char_indices().skip(1) {
            let end = at + letter.len_utf8();
            let named = |flag: &&Flag| flag.name.get(1..) == Some(&text[at..end]);
            // An unknown value straight after the dash is a count, as in `git log -$n`, if it can be one.
            let counts = || letter.is_ascii_digit() || letter == UNKNOWN && !arg.maybe_flag;
            let number = || entry(spec, "-NUM").filter(|_| counts());
            let Some(flag) = spec.flags.iter().find(named).or_else(number) else {
                let cluster = if at == 1 { &text[..end] } else { &name[..name.len().min(end)] };
                self.unknown.get_or_insert(cluster);
                return;
            };
            if flag.takes != Takes::Nothing {
                return self.push(spec, flag, (end < text.len()).then(|| arg.after(end)), rest);
            }
            if self.flags.last().is_none_or(|last| last.name != flag.name) {
                self.push(spec, flag, None, rest);
            }
            if at > MAX_CLUSTER {
                self.unknown.get_or_insert(&text[..end]);
                return;
            }
        }
    }

    fn push(
        &mut self,
        spec: &Spec,
        flag: &Flag,
        mut value: Option<Arg<'a>>,
        rest: &mut &'a [Arg<'a>],
    ) {
        if let (Takes::Value, None, [next, after @ ..]) = (flag.takes, &value, *rest) {
            // Another version or form of the program may take no value here, and so see a flag.
            let name = next.text.split('=').next().filter(|name| name.starts_with('-'));
            let is_risky = name.and_then(|name| entry(spec, name)).is_some_and(|other| {
                matches!(other.effect, Effect::Run | Effect::Write | Effect::Output)
            });
            let is_pattern = matches!(flag.name, "-e" | "--regexp");
            if is_risky && !is_pattern || next.maybe_flag && next.many && next.known().is_some() {
                self.possible_flag.get_or_insert(next);
            }
            value = Some(next.after(0));
            *rest = after;
        }
        let text = value.as_ref().map(|value| &*value.text);
        let entries = || spec.flags.iter().filter(|entry| entry.name == flag.name);
        let fits = |only: &str| text.is_some_and(|text| value_fits(only, text));
        let chosen = entries()
            .find(|entry| entry.only.is_some_and(fits))
            .or_else(|| entries().find(|entry| entry.only.is_none()));
        match chosen {
            // `--dry-run=false` is not a dry run.
            Some(entry)
                if entry.effect != Effect::Read
                    || entry.takes != Takes::Nothing
                    || text.is_none() =>
            {
                self.flags.push(ParsedFlag { name: entry.name, value, effect: entry.effect });
            }
            _ => _ = self.unknown.get_or_insert(flag.name),
        }
    }
}

/// More short flags than this in one word are not read.
const MAX_CLUSTER: usize = 16;

fn entry<'s>(spec: &'s Spec, name: &str) -> Option<&'s Flag> {
    spec.flags.iter().find(|flag| flag.name == name)
}

/// An entry such as `--no-*`, or a writing flag that `name` abbreviates.
fn long_entry<'s>(spec: &'s Spec, name: &str) -> Option<&'s Flag> {
    let abbreviates = |flag: &&Flag| {
        matches!(flag.effect, Effect::Write | Effect::Output)
            && name.starts_with("--")
            && flag.name.starts_with(name)
    };
    let covers = |flag: &&Flag| flag.name.strip_suffix('*').is_some_and(|it| name.starts_with(it));
    spec.flags.iter().find(abbreviates).or_else(|| spec.flags.iter().find(covers))
}

fn value_fits(pattern: &str, value: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => value.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start)),
        None => value.eq_ignore_ascii_case(pattern),
    }
}
