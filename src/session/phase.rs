//! A session's one phase, whether a run's flags or a person's prompt began it.
//!
//! The ledger records each change. Each conversation also has a [`Mark`], by which its phase
//! holds in any later session: after a prune, or a move between `gov run` and installed hooks.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::Context;

use crate::ledger::{Ledger, Store};
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Record};
use crate::rule::step::Phase;
use crate::storage;

/// Among the guards of a phase: the model's shell can run `gov try`.
const TRY: &str = "try";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PhaseState {
    /// `None` until a phase begins.
    pub phase: Option<Phase>,
    /// The run has two phases by its flags, so nothing else moves it between them.
    pub is_fixed: bool,
    /// It is read-only, or has been.
    pub has_gathered: bool,
    pub offers_try: bool,
}

/// Who asks for a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// A run that gathers first, or executes what was approved.
    TwoPhases,
    /// A run that only executes, as with `--checkpoint`. It has nobody's approval.
    OnePhase,
    /// A `gov:` prompt or `gov approve`, in this session or an earlier one.
    Person,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error(
        "this run's phases come from the flags of `gov run`. Quit the agent to go on to the next"
    )]
    Fixed,
    #[error("the conversation is read-only until you type `gov: approve`")]
    NotApproved,
}

impl PhaseState {
    pub fn of(records: &[Record]) -> Self {
        records.iter().fold(Self::default(), |state, record| state.after(&record.entry))
    }

    /// The entry that begins `phase`, if `asker` may begin it.
    pub fn begin(self, phase: Phase, asker: Asker, guards: Vec<String>) -> Result<Entry, Refused> {
        match asker {
            Asker::Person if self.is_fixed => Err(Refused::Fixed),
            Asker::OnePhase if self.is_read_only() => Err(Refused::NotApproved),
            _ => Ok(Entry::Phase { phase, guards, fixed: asker == Asker::TwoPhases }),
        }
    }

    pub fn after(self, entry: &Entry) -> Self {
        let Entry::Phase { phase, guards, fixed } = entry else { return self };
        Self {
            phase: Some(*phase),
            is_fixed: *fixed,
            has_gathered: self.has_gathered || *phase == Phase::Gather,
            offers_try: guards.iter().any(|it| it == TRY),
        }
    }

    pub fn is_read_only(self) -> bool {
        self.phase == Some(Phase::Gather)
    }

    /// What hooks alone can hold. A run that confines its agent allows more.
    pub fn access(self) -> Access {
        match self.is_read_only() {
            true => Access::ReadOnly { confined: false, offers_try: self.offers_try },
            false => Access::Full,
        }
    }
}

/// The guards of a read-only phase that hooks alone hold.
pub fn hook_guards(offers_try: bool) -> Vec<String> {
    ["hook"].into_iter().chain(offers_try.then_some(TRY)).map(String::from).collect()
}

/// One conversation's phase: an empty file with its id for a name, in `read-only` or in `approved`. An empty
/// file can be made on a full disk, and a shell script can find it where the binary is gone.
pub struct Mark {
    read_only: PathBuf,
    approved: PathBuf,
}

impl Mark {
    pub fn of(store: &Store, conversation: &str) -> Self {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let name =
            match (1..=200).contains(&conversation.len()) && conversation.chars().all(is_plain) {
                true => conversation.to_owned(),
                false => blake3::hash(conversation.as_bytes()).to_hex().to_string(),
            };
        let [read_only, approved] =
            ["read-only", "approved"].map(|it| store.root().join(it).join(&name));
        Self { read_only, approved }
    }

    /// Those of a stored session's conversations that `gov: look` has made read-only, and nobody has approved.
    pub fn held_by_prompt(store: &Store, ledger: &Ledger) -> Vec<Self> {
        let state = PhaseState::of(&ledger.records);
        // A run of an earlier release does not say that its phases are fixed, but it has them stored.
        let has_flags = store.session_folder(&ledger.header.session).join("phases.json").exists();
        let has_executed = ledger
            .records
            .iter()
            .any(|it| matches!(it.entry, Entry::Phase { phase: Phase::Execute, .. }));
        if !state.is_read_only() || state.is_fixed || has_flags && !has_executed {
            return Vec::new();
        }
        let marks = ledger.records.iter().filter_map(|record| match &record.entry {
            Entry::Actor(actor) if actor.parent.is_none() => Some(Self::of(store, &actor.id)),
            _ => None,
        });
        marks.filter(|mark| mark.read() != Some(Phase::Execute)).collect()
    }

    pub fn read(&self) -> Option<Phase> {
        match self.read_only.exists() {
            true => Some(Phase::Gather),
            false => self.approved.exists().then_some(Phase::Execute),
        }
    }

    pub fn write(&self, phase: Phase) -> anyhow::Result<()> {
        let (new, old) = match phase {
            Phase::Gather => (&self.read_only, &self.approved),
            Phase::Execute => (&self.approved, &self.read_only),
        };
        storage::replace(new, b"")?;
        match fs::remove_file(old) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {}", old.display())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Asker::*;
    use super::Phase::*;
    use super::*;

    fn after(requests: &[(Phase, Asker)]) -> Result<bool, Refused> {
        let step = |state: PhaseState, &(phase, asker)| {
            Ok(state.after(&state.begin(phase, asker, Vec::new())?))
        };
        requests.iter().try_fold(PhaseState::default(), step).map(PhaseState::is_read_only)
    }

    #[test]
    fn read_only_ends_only_by_an_approval() {
        assert_eq!(after(&[(Gather, Person), (Execute, Person)]), Ok(false));
        assert_eq!(after(&[(Gather, TwoPhases), (Execute, TwoPhases)]), Ok(false));
        assert_eq!(after(&[(Execute, OnePhase), (Gather, Person)]), Ok(true));
        assert_eq!(after(&[(Gather, Person), (Execute, OnePhase)]), Err(Refused::NotApproved));
        assert_eq!(after(&[(Gather, TwoPhases), (Execute, Person)]), Err(Refused::Fixed));
    }
}
