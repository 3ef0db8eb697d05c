//! Reads one settings file, and explains its mistakes.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::{Error, Price, Settings, home};
use crate::kind::Kind;
use crate::rule::step::OnLoop;
use crate::text;

const LARGEST_FILE: u64 = 1 << 20;

impl Settings {
    /// Applies the file at `path`, if there is one. A file with a mistake changes nothing.
    pub(super) fn apply_file(&mut self, path: &Path, is_users: bool) -> Result<(), Error> {
        let Some(source) = read(path)? else { return Ok(()) };
        let mut merged = self.clone();
        merged.merge(&source, is_users).map_err(|(at, problem)| {
            let line = 1 + source.bytes().take(at).filter(|&byte| byte == b'\n').count();
            Error::Invalid { path: path.into(), line, problem }
        })?;
        merged.price_list = merged.price_list.map(|list| named_in(path, &list));
        *self = merged;
        Ok(())
    }

    /// An error is a byte offset and what is wrong there.
    fn merge(&mut self, source: &str, is_users: bool) -> Result<(), (usize, String)> {
        let file: File = toml::from_str(source).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            (at, explain(error.message()))
        })?;
        self.max_plan_updates =
            file.max_plan_updates.map_or(self.max_plan_updates, |limit| limit.0);
        self.on_loop = file.on_loop.map_or(self.on_loop, |mode| mode.0);
        self.on_stall = file.on_stall.map(|mode| mode.0).or(self.on_stall);
        self.receipt = file.receipt.map_or(self.receipt, |on| on.0);
        if is_users {
            self.undo = file.undo.map_or(self.undo, |on| on.0);
            self.undo_days = file.undo_days.map_or(self.undo_days, |days| days.0);
            self.undo_max_mib = file.undo_max_mib.map_or(self.undo_max_mib, |size| size.0);
        }
        if let Some(globs) = file.plan_files {
            self.plan_files = globs.into_iter().map(checked_glob).collect::<Result<_, _>>()?;
        }
        for (table, kinds) in [(&mut self.tools, file.tools), (&mut self.commands, file.commands)] {
            for (name, kind) in kinds {
                let words = name.get_ref().trim().trim_end_matches('*').trim_end();
                if words.is_empty() {
                    return Err((
                        name.span().start,
                        "this name is empty. Give a name, or the start of one".into(),
                    ));
                }
                table.insert(words.to_owned(), kind.0);
            }
        }
        self.price_list = file.price_list.or(self.price_list.take());
        for (model, price) in file.prices {
            let Price { input, output, cache_read, cache_write, cache_write_1h } = price;
            let mut figures = [Some(input), Some(output), cache_read, cache_write, cache_write_1h]
                .into_iter()
                .flatten();
            if figures.any(|figure| !figure.is_finite() || figure < 0.0) {
                return Err((
                    model.span().start,
                    "a price is 0 or more, in US dollars for a million tokens".into(),
                ));
            }
            self.prices.insert(model.into_inner(), price);
        }
        Ok(())
    }
}

/// A path that a settings file names: from the home folder after `~/`, else from that file's folder.
fn named_in(file: &Path, path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
    in_home.unwrap_or_else(|| file.with_file_name("").join(path))
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
    {
        Ok(size) if size as u64 > LARGEST_FILE => Err(Error::TooLarge(path.into())),
        Ok(_) => text::decode(&bytes)
            .map(|text| Some(text.into()))
            .map_err(|_| Error::NotText(path.into())),
        // Also a home folder that is another user's, as under `sudo -u`.
        Err(_) if path.symlink_metadata().is_err() => Ok(None),
        Err(cause) => Err(Error::Unreadable { path: path.into(), cause }),
    }
}

fn explain(message: &str) -> String {
    let message = message.trim();
    if let Some(rest) = message.strip_prefix("unknown field") {
        format!("unknown key{rest}. Correct it or remove it")
    } else if message.contains("expected a sequence") {
        format!("{message}. Write a list, such as [\"PLAN.md\"]")
    } else if message.starts_with("write ") {
        message.to_owned()
    } else {
        format!("{message}. Correct this line; the file is TOML, in which text goes in quotes")
    }
}

fn checked_glob(glob: Spanned<String>) -> Result<String, (usize, String)> {
    match fast_glob::validate(glob.get_ref()) {
        Ok(_) => Ok(glob.into_inner()),
        Err(error) => {
            Err((glob.span().start, format!("{error}. Write a glob such as \"docs/plans/*.md\"")))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    max_plan_updates: Option<OneWord<u32>>,
    on_loop: Option<OneWord<OnLoop>>,
    on_stall: Option<OneWord<OnLoop>>,
    plan_files: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    tools: BTreeMap<Spanned<String>, OneWord<Kind>>,
    #[serde(default)]
    commands: BTreeMap<Spanned<String>, OneWord<Kind>>,
    #[serde(default)]
    prices: BTreeMap<Spanned<String>, Price>,
    price_list: Option<PathBuf>,
    receipt: Option<OneWord<bool>>,
    undo: Option<OneWord<bool>>,
    undo_days: Option<OneWord<u32>>,
    undo_max_mib: Option<OneWord<u32>>,
}

/// A value that is one word, in any letter case.
struct OneWord<T>(T);

trait FromWord: Sized {
    const CHOICES: &str;
    fn from_word(word: &str) -> Option<Self>;
}

impl FromWord for u32 {
    const CHOICES: &str = "a whole number, such as 2";
    fn from_word(word: &str) -> Option<Self> {
        word.parse().ok()
    }
}

impl FromWord for bool {
    const CHOICES: &str = "true or false";
    fn from_word(word: &str) -> Option<Self> {
        word.to_lowercase().parse().ok()
    }
}

impl FromWord for OnLoop {
    const CHOICES: &str = "\"refuse\", \"stop\" or \"report\"";
    fn from_word(word: &str) -> Option<Self> {
        Self::from_str(word, true).ok()
    }
}

impl FromWord for Kind {
    const CHOICES: &str = "\"plan\", \"progress\", \"read\", \"write\" or \"run\"";
    fn from_word(word: &str) -> Option<Self> {
        let kinds = [Self::Plan, Self::Progress, Self::Read, Self::Write, Self::Run];
        kinds.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(word))
    }
}

impl<'de, T: FromWord> Deserialize<'de> for OneWord<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let word = value.as_str().map_or_else(|| value.to_string(), |word| word.trim().to_owned());
        let hint = if value.is_table() { "; a name with a dot goes in quotes" } else { "" };
        let wrong = || {
            D::Error::custom(format!(
                "write {}, not {}{hint}",
                T::CHOICES,
                text::shorten(&word, 40)
            ))
        };
        T::from_word(&word).map(Self).ok_or_else(wrong)
    }
}
