//! `gov watch`.

pub mod screen;
mod view;

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use self::screen::Screen;
use self::view::View;
use super::context::Context;
use super::status;
use crate::exit::Exit;
use crate::overview::{Overview, Row, State};
use crate::process::{Signals, signals};
use crate::{clock, report};

/// Show every session live, those that need you first, and ring when one does
///
/// Beside or below the list are the chosen session's turns and diff. With no terminal it prints the list once.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  gov watch")]
pub struct Args {}

const INTERVAL: Duration = Duration::from_millis(500);
const PAGE: isize = 10;

pub fn run(context: &Context, _: Args) -> anyhow::Result<Exit> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || is_dumb {
        return status::list(context, false);
    }
    let mut overview = Overview::new(context.store()?, context.settings()?, context.aggregator()?);
    let mut rows = overview.refresh(clock::now())?.sessions;
    let signals = Signals::catch()?;
    let (mut screen, keys, mut view) = (Screen::enter()?, read_keys(), View::default());
    loop {
        if let Some(ledger) = view.chosen(&rows).and_then(|row| overview.ledger(&row.session)) {
            view.follow(ledger);
        }
        let size = screen::size().unwrap_or((80, 24));
        screen.draw(view.lines(&rows, clock::now(), size), size)?;

        for received in signals.wait(Some(INTERVAL)) {
            match received.signal {
                libc::SIGCHLD => {}
                libc::SIGTSTP => {
                    drop(screen);
                    signals::suffer(libc::SIGTSTP);
                    screen = Screen::enter()?;
                }
                signal => return Ok(Exit::Signal(signal)),
            }
        }
        for key in keys.try_iter() {
            match key {
                Key::Move(by) => view.choose(&rows, by),
                Key::Scroll(by) => view.scroll(by),
                Key::Quit => return Ok(Exit::OK),
            }
        }
        let before = std::mem::replace(&mut rows, overview.refresh(clock::now())?.sessions);
        for row in rows.iter().filter(|row| is_news(row, &before)) {
            screen.notify(&report::overview::news(row))?;
        }
    }
}

fn is_news(row: &Row, before: &[Row]) -> bool {
    let earlier = before.iter().find(|it| it.session == row.session);
    match row.state {
        State::Working | State::Ended => false,
        // An agent that has only just been opened is idle too.
        State::Idle if earlier.is_none_or(|it| it.state == State::Ended) => false,
        _ => earlier.is_none_or(|it| (it.state, it.since) != (row.state, row.since)),
    }
}

#[derive(Clone, Copy)]
enum Key {
    Move(isize),
    Scroll(isize),
    Quit,
}

/// What each key sends. The arrows have two forms.
const KEYS: [(&[u8], Key); 11] = [
    (b"j", Key::Move(1)),
    (b"\x1b[B", Key::Move(1)),
    (b"\x1bOB", Key::Move(1)),
    (b"k", Key::Move(-1)),
    (b"\x1b[A", Key::Move(-1)),
    (b"\x1bOA", Key::Move(-1)),
    (b" ", Key::Scroll(PAGE)),
    (b"\x1b[6~", Key::Scroll(PAGE)),
    (b"b", Key::Scroll(-PAGE)),
    (b"\x1b[5~", Key::Scroll(-PAGE)),
    (b"q", Key::Quit),
];

/// The end of the input counts as quitting.
fn read_keys() -> mpsc::Receiver<Key> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 256];
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            for start in 0..length {
                let key = KEYS.iter().find(|(bytes, _)| buffer[start..length].starts_with(bytes));
                let _ = key.map(|(_, key)| sender.send(*key));
            }
            signals::wake();
        }
        let _ = sender.send(Key::Quit);
    });
    receiver
}
