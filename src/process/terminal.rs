//! The terminal that `gov` shares with its child.

use std::io::{self, IsTerminal, Write};

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use super::table;

/// Leaves the alternate screen, shows the cursor, and ends mouse, focus and paste reporting.
const PLAIN_SCREEN: &[u8] = b"\x1b[?1047l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[0m";

pub fn is_attached() -> bool {
    io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal()
}

/// Whether some program reads the terminal key by key.
pub fn is_raw() -> bool {
    Modes::save().0.is_some_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// The terminal's settings before a child could change them.
pub struct Modes(Option<Termios>);

impl Modes {
    pub fn save() -> Self {
        Self(termios::tcgetattr(io::stdin()).ok())
    }

    /// For after a child that was killed before it could tidy up.
    pub fn restore(&self) {
        let (Some(before), Self(Some(now))) = (&self.0, Self::save()) else { return };
        // From the background, this would stop `gov`.
        if table::is_foreground(io::stdin()) == Some(true)
            && (now.local_modes, now.output_modes) != (before.local_modes, before.output_modes)
        {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, before);
            if io::stderr().is_terminal() {
                let _ = io::stderr().write_all(PLAIN_SCREEN);
            }
        }
    }
}
