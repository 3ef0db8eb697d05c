//! What happens when a turn ends: its diff is recorded, `gov verify` runs, and the person gets a receipt.

mod diff;

use std::time::{Duration, Instant};

use super::undo::Undo;
use super::verify::{self, Setting};
use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::receipt::Receipts;
use crate::rule::record::{Changes, Entry, Record, Verified};
use crate::rule::turns;
use crate::testing::Outcome;
use crate::{clock, text};

/// Kept back from an agent's time limit, to end the command, scan the workspace and answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct TurnEnd {
    /// The person has not had the turn's receipt, and gets it in no other way.
    pub shows_receipt: bool,
    /// A conversation has stopped by itself, and is not read-only.
    pub may_verify: bool,
    pub may_send_back: bool,
    /// How long the agent waits for the answer.
    pub time_limit: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct Closing {
    /// For the person alone.
    pub notices: Vec<String>,
    /// The turn goes on, and the model is told this.
    pub send_back: Option<String>,
}

/// It scans the workspace and may run a command, so call it with the conversation's lock released.
/// `write` adds an entry to the ledger.
pub fn end_turn(
    undo: &Undo<'_>,
    number: u32,
    end: TurnEnd,
    write: &mut dyn FnMut(Entry),
) -> Closing {
    let limit = end.time_limit.map(|limit| limit.saturating_sub(TIME_TO_ANSWER).max(limit / 2));
    let deadline = limit.map(|limit| Instant::now() + limit);
    let ledger = Ledger::read(&undo.store.ledger_path(undo.session));
    let records = ledger.map(|ledger| ledger.records).unwrap_or_default();
    let mut turn = Turn {
        undo,
        number,
        end,
        write,
        stored: records.len(),
        records,
        is_blind: !undo.settings.undo,
        notices: Vec::new(),
    };
    turn.record_diff();
    let send_back = if end.may_verify { turn.verify(deadline) } else { None };
    if end.shows_receipt && send_back.is_none() {
        turn.give_receipt();
    }
    Closing { notices: turn.notices, send_back }
}

struct Turn<'a> {
    undo: &'a Undo<'a>,
    number: u32,
    end: TurnEnd,
    write: &'a mut dyn FnMut(Entry),
    /// Those of the ledger, and from `stored` on the new ones.
    records: Vec<Record>,
    stored: usize,
    /// There is no whole diff, so any command may have changed files.
    is_blind: bool,
    notices: Vec<String>,
}

impl Turn<'_> {
    fn record(&mut self, entry: Entry) {
        (self.write)(entry.clone());
        self.records.push(Record { at: clock::now(), entry });
    }

    fn tell(&mut self, notice: &str) {
        self.notices.push(text::line(notice).into());
    }

    /// The turn's diff as it was last recorded among `records`.
    fn diff_in<'r>(&self, records: &'r [Record]) -> Option<&'r Changes> {
        records.iter().rev().find_map(|record| match &record.entry {
            Entry::Changes(changes) if changes.turn == self.number => Some(changes),
            _ => None,
        })
    }

    /// Whether the turn has done anything since its diff was recorded.
    fn may_have_changed(&self) -> bool {
        let latest = self.records.iter().rev().find_map(|record| match &record.entry {
            Entry::Changes(changes) if changes.turn == self.number => Some(false),
            Entry::Step(step) if step.kind >= Kind::Run => Some(true),
            Entry::Done(_) | Entry::Verified(_) | Entry::Phase { .. } => Some(true),
            _ => None,
        });
        latest.unwrap_or(true)
    }

    fn record_diff(&mut self) {
        let (diff, notice) = self.undo.end_turn(self.number);
        self.is_blind |= notice.is_some() || diff.as_ref().is_some_and(|diff| diff.is_partial);
        self.notices.extend(notice);
        // What a person has done to the same files since is no part of it.
        if !self.may_have_changed() {
            return;
        }
        let earlier = self.diff_in(&self.records);
        let changes = match diff {
            Some(diff) => diff::summarise(&diff, self.undo.workspace),
            // The turn has taken back all that it changed.
            None if !self.is_blind && (earlier.is_some() || self.files_changed()) => {
                Changes { turn: self.number, ..Changes::default() }
            }
            None => return,
        };
        if earlier != Some(&changes) {
            self.record(Entry::Changes(changes));
        }
    }

    fn files_changed(&self) -> bool {
        Receipts::of(&self.records).turn(self.number).files > 0
    }

    /// Returns the reason to send the agent back, if there is one.
    fn verify(&mut self, deadline: Option<Instant>) -> Option<String> {
        let start = turns::list(&self.records).pop()?.records.start;
        let is_verifying = |record: &Record| matches!(record.entry, Entry::Verified(_));
        let previous = self.records[start..].iter().rposition(is_verifying).map(|at| start + at);
        let since = &self.records[previous.unwrap_or(start)..];
        let has_step = |least: Kind| {
            since.iter().any(|record| {
                matches!(&record.entry, Entry::Step(step) if step.kind >= least && step.refused.is_none())
            })
        };
        let diff = self.diff_in(&self.records);
        let has_changed = match previous {
            _ if self.is_blind && has_step(Kind::Write) => true,
            Some(previous) => diff != self.diff_in(&self.records[..previous]),
            None => self.files_changed(),
        };
        // A command such as `npm install` can cure a failure, and change no file.
        if !(has_changed || has_step(Kind::Run) && (previous.is_some() || self.is_blind)) {
            self.tell_failure();
            return None;
        }
        let (mut verified, reason) = self.run_command(deadline)?;
        let may_retry = self.end.may_send_back
            && (has_changed || previous.is_none())
            && self.retries() < verify::MOST_RETRIES;
        verified.sent_back = may_retry && verified.result.outcome == Outcome::Failed;
        let send_back = verified.sent_back.then_some(reason);
        self.record(Entry::Verified(verified));
        self.tell_failure();
        send_back
    }

    /// Its record, and what the agent would be told of a failure. `None` if no command is set.
    fn run_command(&mut self, deadline: Option<Instant>) -> Option<(Verified, String)> {
        let (gov_dir, workspace) = (self.undo.store.root(), self.undo.workspace);
        let (command, ran) = match Setting::of(gov_dir, workspace).command() {
            Ok(command) => {
                let command = command?;
                // This stands if the hook is killed.
                self.record(Entry::Verified(verify::unfinished(&command)));
                self.notices.extend(self.undo.before_program(self.number));
                let ran = verify::run(&command, gov_dir, workspace, deadline);
                self.undo.after_program();
                // What the command itself wrote is then not taken for the agent's next change.
                self.record_diff();
                (command, ran)
            }
            Err(error) => ("gov verify".to_owned(), Err(error)),
        };
        Some(match ran {
            Ok((exit, output)) => {
                (verify::record(&command, exit, &output), verify::reason(&command, &output))
            }
            Err(error) => {
                self.tell(&format!("the work is not verified: {error:#}"));
                (verify::unfinished(&command), String::new())
            }
        })
    }

    /// The verifyings since a person last spoke, the latest first.
    fn verifyings(&self) -> impl Iterator<Item = &Verified> {
        let entries = self.records.iter().rev().map(|record| &record.entry);
        let entries = entries.take_while(|entry| !matches!(entry, Entry::Prompt { .. }));
        entries.filter_map(|entry| match entry {
            Entry::Verified(verified) => Some(verified),
            _ => None,
        })
    }

    fn retries(&self) -> usize {
        self.verifyings().filter(|verified| verified.sent_back).count()
    }

    /// A failure is shown whatever the settings say of receipts.
    fn tell_failure(&mut self) {
        let latest = self.verifyings().next().filter(|it| it.result.outcome == Outcome::Failed);
        let Some(Verified { command, sent_back, .. }) = latest else { return };
        let is_new =
            self.records[self.stored..].iter().any(|it| matches!(it.entry, Entry::Verified(_)));
        let notice = match (sent_back, is_new) {
            (true, true) => format!(
                "`{command}` failed, so the agent goes back to work ({} of {})",
                self.retries(),
                verify::MOST_RETRIES
            ),
            (true, false) => {
                format!("`{command}` failed, and the agent stopped with no further change")
            }
            (false, true) => format!("`{command}` failed, so the work is not verified"),
            (false, false) => return,
        };
        self.tell(&notice);
    }

    fn give_receipt(&mut self) {
        let receipt = Receipts::of(&self.records).turn(self.number);
        if self.undo.settings.receipt && receipt.files > 0 {
            let diff = self.diff_in(&self.records);
            let can_undo = diff.is_some_and(|diff| diff.not_undoable == 0);
            let hint = if can_undo { " · `gov: undo` takes it back" } else { "" };
            self.tell(&(receipt.line() + hint));
        }
    }
}
