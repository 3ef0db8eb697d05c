//! The governor's order to end a run, which any thread may give and the main thread carries out.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::signals;

/// For an agent whose turn has been ended to save its transcript and leave by itself.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);
/// For any other program to show the refusal.
const TIME_TO_SHOW_REFUSAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct StopOrder {
    /// When TERM is due, and whether the program is expected to leave before that.
    given: OnceLock<(Instant, bool)>,
    held: AtomicUsize,
}

impl StopOrder {
    pub fn give(&self, exits_by_itself: bool) {
        let time = if exits_by_itself { TIME_TO_EXIT } else { TIME_TO_SHOW_REFUSAL };
        self.given.get_or_init(|| (Instant::now() + time, exits_by_itself));
        signals::wake();
    }

    pub fn due(&self) -> Option<Instant> {
        self.given.get().map(|(due, _)| *due)
    }

    pub fn is_given(&self) -> bool {
        self.due().is_some()
    }

    /// Keeps a program that is about to be ended from looping on, at the model's expense, until then.
    ///
    /// A second request meanwhile shows that both were under way already, so then none is held.
    pub fn hold_back(&self) {
        let Some(&(due, false)) = self.given.get() else { return };
        self.held.fetch_add(1, SeqCst);
        while self.held.load(SeqCst) == 1 && Instant::now() < due + TIME_TO_SHOW_REFUSAL {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
