//! Counts an actor's plan updates since its last reset: for each plan, and for all of them together.

use std::collections::BTreeMap;

use super::plans::PLAN_TOOL;

/// Pieces in a row that make one update, and calls that move nothing that make one.
const PIECES_PER_UPDATE: u32 = 20;
/// After so many updates that a single strict count would have refused, that count applies.
const MOST_EXCUSED: u32 = 20;

/// Where a `plan` step stands in its streak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub count: u32,
    /// The streak's first step.
    pub streak: u32,
    /// A later piece of an update that has been counted.
    pub piece: bool,
    pub over: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Streak {
    pub first_step: u32,
    pub last_step: u32,
    pub updates: u32,
    /// Pieces in the update that is being built; 0 when none is.
    pub pieces: u32,
    /// That update is progress, and so not counted.
    pub is_progress: bool,
}

impl Streak {
    fn is_building(&self) -> bool {
        (1..PIECES_PER_UPDATE).contains(&self.pieces)
    }

    /// `None` if the update is progress.
    fn add(&mut self, step: u32, is_piece: bool, is_progress: bool, limit: u32) -> Option<Update> {
        let piece = is_piece && self.is_building();
        self.last_step = step;
        if piece {
            self.pieces += 1;
        } else {
            (self.pieces, self.is_progress) = (is_piece.into(), is_progress);
        }
        if self.is_progress {
            return None;
        }
        if self.updates == 0 {
            self.first_step = step;
        }
        self.updates = self.updates.saturating_add((!piece).into());
        let (count, streak) = (self.updates, self.first_step);
        Some(Update { count, streak, piece, over: count > limit })
    }

    fn merge(&mut self, earlier: Self) {
        if earlier.updates > 0 {
            self.first_step = earlier.first_step;
        }
        self.updates = self.updates.saturating_add(earlier.updates);
    }
}

#[derive(Debug, Default)]
pub struct Budget {
    pub streaks: BTreeMap<u64, Streak>,
    /// Every update of every plan, also those that were progress or failed.
    pub strict: Streak,
    /// Updates that were let through although `strict` was past the limit.
    pub excused: u32,
    /// Calls that moved nothing.
    pub idle: u32,
    pub refusals: u32,
}

impl Budget {
    /// The highest count.
    pub fn updates(&self) -> u32 {
        match self.excused >= MOST_EXCUSED {
            true => self.strict.updates,
            false => self.streaks.values().map(|it| it.updates).max().unwrap_or_default(),
        }
    }

    /// Counts an update, or a piece of one. `None` if it may pass as the progress that it claims to be.
    pub fn count(
        &mut self,
        step: u32,
        plan: u64,
        is_piece: bool,
        is_progress: bool,
        limit: u32,
    ) -> Option<Update> {
        let strict = self.strict.add(step, is_piece, false, limit)?;
        if self.excused >= MOST_EXCUSED {
            return Some(strict);
        }
        let streak = self.streaks.entry(plan).or_default();
        // The edits of a file share their first one's verdict. A new task does not, since nothing
        // tells whether the old ones still stand.
        if plan == PLAN_TOOL && streak.is_progress {
            streak.pieces = 0;
        }
        let update = streak.add(step, is_piece, is_progress, limit);
        let is_excused = strict.over && !update.is_some_and(|update| update.over);
        let is_later_piece = strict.piece && streak.pieces > 1;
        self.excused += u32::from(is_excused && !is_later_piece);
        update
    }

    /// Counts a call that moves nothing. True for every twentieth, which is an update.
    pub fn count_idle(&mut self) -> bool {
        self.idle = (self.idle + 1) % PIECES_PER_UPDATE;
        self.idle == 0
    }

    /// The next piece begins a new update.
    pub fn end_pieces(&mut self) {
        self.streaks.values_mut().chain([&mut self.strict]).for_each(|streak| streak.pieces = 0);
    }

    pub fn streak(&self, plan: u64) -> Streak {
        self.streaks.get(&plan).copied().unwrap_or_default()
    }

    /// Takes back the update of `step`, which failed, unless the plan has been updated again.
    pub fn retract(&mut self, step: u32, plan: u64, before: Streak) {
        if let Some(streak) = self.streaks.get_mut(&plan).filter(|it| it.last_step == step) {
            *streak = before;
        }
    }

    /// Takes back the reset that came between `earlier` and this.
    pub fn merge(&mut self, earlier: Self) {
        for (plan, streak) in earlier.streaks {
            self.streaks.entry(plan).or_default().merge(streak);
        }
        self.strict.merge(earlier.strict);
        self.excused += earlier.excused;
        self.idle = (self.idle + earlier.idle).min(PIECES_PER_UPDATE - 1);
        self.refusals = self.refusals.saturating_add(earlier.refusals);
    }
}
