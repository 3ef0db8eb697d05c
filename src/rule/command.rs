//! The commands that a person gives by starting a prompt with `gov:`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Look,
    Approve,
    Off,
    On,
    Status,
}

impl Command {
    /// The command that a prompt starts with, and whether more text follows it.
    pub fn parse(prompt: &str) -> Option<(Self, bool)> {
        // `opencode run` puts quotes around a prompt.
        let (prefix, rest) = prompt.trim_start().trim_start_matches('"').split_once(':')?;
        let rest = rest.trim_start_matches(' ');
        let end =
            rest.find(|c: char| c.is_whitespace() || "\".,:;!".contains(c)).unwrap_or(rest.len());
        let names = [
            ("look", Self::Look),
            ("approve", Self::Approve),
            ("off", Self::Off),
            ("on", Self::On),
            ("status", Self::Status),
        ];
        let (_, command) =
            names.into_iter().find(|(name, _)| rest[..end].eq_ignore_ascii_case(name))?;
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
            ("gov: looking good", None),
            ("gov: on-call notes", None),
            ("Type gov: approve", None),
            ("my-gov: off", None),
        ] {
            assert_eq!(Command::parse(prompt), expected, "{prompt}");
        }
    }
}
