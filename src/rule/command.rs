//! The commands that a person gives by starting a prompt with `gov:`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Look,
    Approve,
    Off,
    On,
    Status,
    Undo,
    Redo,
    Diff,
    /// Any other word, which may be a slip for `look`.
    Unknown,
}

impl Command {
    pub const WORDS: [(&str, Self); 8] = [
        ("look", Self::Look),
        ("approve", Self::Approve),
        ("undo", Self::Undo),
        ("redo", Self::Redo),
        ("diff", Self::Diff),
        ("status", Self::Status),
        ("off", Self::Off),
        ("on", Self::On),
    ];

    /// Whether its prompt goes on to the model. `has_text` says that more follows the word.
    pub fn reaches_model(self, has_text: bool) -> bool {
        match self {
            Self::Look | Self::Approve => true,
            Self::Off | Self::On | Self::Status => has_text,
            Self::Undo | Self::Redo | Self::Diff | Self::Unknown => false,
        }
    }

    /// The command that a prompt starts with, and whether more text follows it.
    pub fn parse(prompt: &str) -> Option<(Self, bool)> {
        // `opencode run` puts quotes around a prompt.
        let (prefix, rest) = prompt.trim_start().trim_start_matches('"').split_once(':')?;
        let rest = rest.trim_start();
        let end =
            rest.find(|c: char| c.is_whitespace() || "\".,:;!".contains(c)).unwrap_or(rest.len());
        let known =
            Self::WORDS.into_iter().find(|(word, _)| rest[..end].eq_ignore_ascii_case(word));
        let command = known.map_or(Self::Unknown, |(_, command)| command);
        prefix
            .eq_ignore_ascii_case("gov")
            .then(|| (command, rest[end..].contains(char::is_alphanumeric)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_a_prompt_is_a_command() {
        for (prompt, expected) in [
            ("gov: look at the login", Some((Command::Look, true))),
            ("\"gov: approve\"\n", Some((Command::Approve, false))),
            (" Gov:Status.", Some((Command::Status, false))),
            ("gov: looking good", Some((Command::Unknown, true))),
            ("gov: on-call notes", Some((Command::Unknown, true))),
            ("Type gov: approve", None),
            ("my-gov: off", None),
        ] {
            assert_eq!(Command::parse(prompt), expected, "{prompt}");
        }
    }
}
