//! The command by which an installed hook starts `gov`.

use std::path::Path;

/// The flag of every installed command.
pub const INSTALLED: &str = "--installed";

/// All that differs between the commands of two installs.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    /// The path of the binary.
    pub gov: String,
    pub for_project: bool,
    /// `GOV_DIR`, if the install had one of its own.
    pub dir: Option<String>,
    /// The script that runs once the binary is gone. The first release had none.
    pub fallback: Option<String>,
}

impl Invocation {
    /// The program and its arguments.
    pub fn words<'a>(&'a self, subcommand: &[&'a str]) -> Vec<&'a str> {
        let mut words = [&[self.gov.as_str()], subcommand, &[INSTALLED]].concat();
        words.extend(self.for_project.then_some("--project"));
        words.extend(self.dir.iter().flat_map(|dir| ["--dir", dir]));
        words
    }

    /// A shell command that succeeds once the binary is gone. Some agents block everything when a hook fails.
    pub fn shell(&self, subcommand: &[&str]) -> String {
        let words = self.words(subcommand);
        let mut command = format!("test -x {} && exec {}", quote(&words[..1]), quote(&words));
        if let Some(script) = self.fallback.as_ref().map(|path| quote(&[path])) {
            command += &format!(" || test -r {script} && exec /bin/sh {script}");
        }
        command + " || true"
    }

    pub fn without_fallback(&self) -> Self {
        Self { fallback: None, ..self.clone() }
    }

    /// What a shell command was made from, if [`Self::shell`] made it. Only making it again proves that.
    pub fn guess(command: &str) -> Option<Self> {
        let words = shlex::split(command)?;
        let gov = words.iter().position(|word| word == "-x")? + 1;
        Self::from_words(&words[gov..])
    }

    pub fn from_words(words: &[String]) -> Option<Self> {
        let for_project = words.iter().any(|word| word == "--project");
        let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1).cloned();
        Some(Self {
            gov: words.first()?.clone(),
            for_project,
            dir: after("--dir"),
            fallback: after("-r"),
        })
    }

    pub fn can_start(&self) -> bool {
        rustix::fs::access(Path::new(&self.gov), rustix::fs::Access::EXEC_OK).is_ok()
    }
}

pub fn quote(words: &[&str]) -> String {
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}
