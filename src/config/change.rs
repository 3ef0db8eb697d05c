//! Which changes of the settings files hold for a conversation that is under way.

use std::collections::BTreeMap;

use super::Settings;
use crate::kind::Kind;
use crate::rule::step::OnLoop;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Changer {
    Person,
    Agent,
}

impl Settings {
    /// What is in force once the files have changed from `seen` to `now`. It goes key by key, so that a
    /// person's later change does not bring an agent's earlier one along.
    pub fn after_change(&self, seen: &Self, now: &Self, changer: Changer) -> Self {
        let (change, mut next) = (Change { own: self, seen, now, changer }, now.clone());
        next.max_plan_updates = change.of(|it| &it.max_plan_updates, |own, now| now < own);
        next.on_loop = change.of(|it| &it.on_loop, |own, now| strictness(*now) > strictness(*own));
        next.on_stall = change.of(
            |it| &it.on_stall,
            |own, now| {
                strictness(now.unwrap_or(next.on_loop)) >= strictness(own.unwrap_or(self.on_loop))
            },
        );
        next.receipt = change.of(|it| &it.receipt, |_, now| *now);
        next.undo = change.of(|it| &it.undo, |_, now| *now);
        next.undo_days = change.of(|it| &it.undo_days, |own, now| now > own);
        next.undo_max_mib = change.of(|it| &it.undo_max_mib, |own, now| now > own);
        // Any new kind loosens something: a `write` renews the budget, and a `plan` is no execution.
        next.plan_files = change.of(|it| &it.plan_files, |_, _| false);
        next.tools = change.of_table(|it| &it.tools);
        next.commands = change.of_table(|it| &it.commands);
        next.user_tools = change.of_table(|it| &it.user_tools);
        next.user_commands = change.of_table(|it| &it.user_commands);
        next
    }
}

struct Change<'a> {
    own: &'a Settings,
    seen: &'a Settings,
    now: &'a Settings,
    changer: Changer,
}

impl Change<'_> {
    fn of<T: Clone + PartialEq>(
        &self,
        key: fn(&Settings) -> &T,
        tightens: impl Fn(&T, &T) -> bool,
    ) -> T {
        let (own, now) = (key(self.own), key(self.now));
        let holds = self.changer == Changer::Person || tightens(own, now);
        if now != key(self.seen) && holds { now.clone() } else { own.clone() }
    }

    fn of_table(&self, key: fn(&Settings) -> &BTreeMap<String, Kind>) -> BTreeMap<String, Kind> {
        let (mut table, seen, now) = (key(self.own).clone(), key(self.seen), key(self.now));
        if self.changer == Changer::Person {
            table.retain(|name, _| now.contains_key(name) || !seen.contains_key(name));
            let changed = now.iter().filter(|(name, kind)| seen.get(*name) != Some(kind));
            table.extend(changed.map(|(name, kind)| (name.clone(), *kind)));
        }
        table
    }
}

fn strictness(mode: OnLoop) -> u8 {
    match mode {
        OnLoop::Report => 0,
        OnLoop::Refuse => 1,
        OnLoop::Stop => 2,
    }
}
