//! The terminal while `gov watch` has it.

use std::io::{self, Write};

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

/// The alternate screen, no cursor, and no wrapping, since a terminal may think a character wider than we do.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

/// Dropping it, also in a panic, gives the terminal back as it was.
pub struct Screen {
    before: Termios,
    has_colour: bool,
    size: (usize, usize),
    shown: Vec<String>,
}

/// Columns and rows.
pub fn size() -> Option<(usize, usize)> {
    let size =
        termios::tcgetwinsize(io::stdout()).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut modes = before.clone();
        // Ctrl-C and Ctrl-Z still come as signals.
        modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        modes.special_codes[termios::SpecialCodeIndex::VMIN] = 1;
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        let has_colour =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let screen = Self { before, has_colour, size: (0, 0), shown: Vec::new() };
        write(ENTER).map(|()| screen)
    }

    /// Writes the lines that differ from those shown, or all after a resize.
    pub fn draw(&mut self, lines: Vec<String>, size: (usize, usize)) -> io::Result<()> {
        let mut text = String::new();
        if std::mem::replace(&mut self.size, size) != size {
            self.shown.clear();
            text += "\x1b[2J";
        }
        for (row, line) in
            lines.iter().enumerate().filter(|(row, it)| self.shown.get(*row) != Some(it))
        {
            text += &format!("\x1b[{};1H\x1b[2K", row + 1);
            match self.has_colour {
                true => text += line,
                false => text.extend(anstream::adapter::strip_str(line)),
            }
        }
        self.shown = lines;
        write(&text)
    }

    /// Rings the bell, with a notification where the terminal is known to have them. `news` is plain text.
    pub fn notify(&self, news: &str) -> io::Result<()> {
        let variable = |name| std::env::var(name).unwrap_or_default().to_lowercase();
        let names = variable("TERM_PROGRAM") + &variable("TERM");
        let is_one_of = |known: &[&str]| known.iter().any(|name| names.contains(name));
        // A semicolon would end the text.
        let news = news.replace(';', ",");
        let notification = match () {
            () if is_one_of(&["iterm", "wezterm", "ghostty", "kitty"]) => {
                format!("\x1b]9;gov: {news}\x1b\\")
            }
            () if is_one_of(&["foot", "rxvt", "warp"]) => {
                format!("\x1b]777;notify;gov;{news}\x1b\\")
            }
            () => String::new(),
        };
        write(&format!("{notification}\x07"))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = write(LEAVE);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, &self.before);
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}
