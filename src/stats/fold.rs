//! The one pass from a session's records to its books. It tells the clock what each record means.

use foldhash::{HashMap, HashSet};

use super::books::{Books, Charge, Line};
use super::clock::{Clock, State};
use super::prices::Prices;
use super::tally::Place;
use super::tokens::Spend;
use crate::kind::{Activity, Kind};
use crate::ledger::Ledger;
use crate::rule::event;
use crate::rule::record::{Actor, ActorNumber, Entry, Record, Step, StepNumber, Usage};
use crate::rule::step::Time;

/// Subagents nest a few deep. The limit keeps a ledger whose parents form a ring from hanging the fold.
const DEEPEST: usize = 64;

pub(super) fn fold<'a>(
    ledger: &'a Ledger,
    replayed: bool,
    prices: &Prices,
    now: Time,
) -> Books<'a> {
    let mut fold = Fold::new(ledger, replayed);
    ledger.records.iter().for_each(|record| fold.take(record));
    let usages = || {
        ledger.records.iter().filter_map(|record| match &record.entry {
            Entry::Usage(usage) => Some((record.at, usage)),
            _ => None,
        })
    };
    if replayed {
        usages().map(|(at, _)| at).max().into_iter().for_each(|at| fold.clock.tick(at));
    } else if ledger.live {
        fold.clock.tick(now);
    }
    fold.clock.end_all();
    fold.clock.rest((ledger.live || fold.full_screen) && fold.idle);

    let mut charges = Vec::with_capacity(fold.replies);
    let mut tariffs = HashMap::default();
    for (at, usage) in usages() {
        let model = usage.model.as_deref();
        let tariff = *tariffs.entry(model).or_insert_with(|| prices.of(model?));
        let spend = Spend::of(usage, tariff.and_then(|tariff| tariff.cost(usage)));
        fold.charge(at, usage, spend, &mut charges);
    }
    let executions = fold.mark_cycles();
    let Fold { clock, actors, marks, updates, .. } = fold;
    Books {
        ledger,
        replayed,
        actors: actors.into_iter().filter_map(|(n, who)| Some((n, who.actor?))).collect(),
        millis: clock.elapsed.millis,
        lines: clock.lines,
        rests: clock.rests,
        charges,
        marks,
        updates,
        executions,
    }
}

#[derive(Default)]
struct Who<'a> {
    actor: Option<&'a Actor>,
    /// Its steps that may still be running.
    open: Vec<usize>,
    /// Its latest step, if no record will tell the end of it.
    endless: Option<usize>,
    turn_is_over: bool,
    has_planned: bool,
}

struct Fold<'a> {
    clock: Clock<'a>,
    actors: HashMap<ActorNumber, Who<'a>>,
    /// The steps that get an [`Entry::Done`].
    ending: HashSet<StepNumber>,
    looping: HashSet<Option<StepNumber>>,
    marks: Vec<(Place, u64)>,
    replies: usize,
    updates: u32,
    last_heard: Option<ActorNumber>,
    turn_has_begun: bool,
    /// An agent has been started, and has done nothing yet.
    starting: bool,
    /// A conversation has ended its turn, and nothing has happened since.
    idle: bool,
    full_screen: bool,
    /// Steps of subagents whose end no record will tell.
    adrift: Vec<usize>,
}

impl<'a> Fold<'a> {
    fn new(ledger: &'a Ledger, replayed: bool) -> Self {
        let (mut steps, mut replies) = (0, 0);
        let mut ending =
            HashSet::with_capacity_and_hasher(ledger.records.len() / 3, Default::default());
        for record in &ledger.records {
            match record.entry {
                Entry::Step(_) => steps += 1,
                Entry::Usage(_) => replies += 1,
                Entry::Done { step, .. } => _ = ending.insert(step),
                _ => {}
            }
        }
        let clock = Clock::new(ledger.header.started_at, replayed, steps);
        Self {
            marks: vec![(clock.place, 0)],
            clock,
            actors: HashMap::default(),
            ending,
            looping: HashSet::default(),
            replies,
            updates: 0,
            last_heard: None,
            turn_has_begun: false,
            starting: true,
            idle: false,
            full_screen: ledger.header.full_screen,
            adrift: Vec::new(),
        }
    }

    fn take(&mut self, record: &'a Record) {
        if !matches!(record.entry, Entry::Usage(_) | Entry::Job { .. } | Entry::Other) {
            self.clock.tick(record.at);
        }
        match &record.entry {
            Entry::Actor(actor) => {
                self.actors.entry(actor.actor).or_default().actor = Some(actor);
                actor.parent.into_iter().for_each(|parent| self.clock.host(parent));
            }
            Entry::Prompt { actor } => self.prompt(*actor),
            Entry::Step(step) => self.step(step),
            Entry::Done { step, denied, ran_ms } => {
                if let Some(index) = self.index_of(*step) {
                    self.clock.lines[index].denied = *denied;
                    // It never ran, and the news of that may come late.
                    if *denied {
                        self.clock.abandon(index);
                    }
                    self.clock.end(index, *ran_ms);
                }
            }
            Entry::Asking => self.clock.ask(),
            Entry::TurnEnd { actor } => self.turn_end(*actor),
            Entry::Count { updates } => self.updates = *updates,
            Entry::Phase { phase, .. } => {
                // What came before the first phase is its start-up.
                if self.clock.place.phase.is_none() && self.clock.lines.is_empty() {
                    self.clock.place.phase = Some(*phase);
                }
                self.stop();
                self.clock.place.phase = Some(*phase);
                self.marks.push((self.clock.place, self.clock.elapsed.millis));
            }
            Entry::End { .. } => {
                self.stop();
                // If the session goes on, it is because a person took it up again.
                self.clock.asking = true;
            }
            Entry::Usage(_)
            | Entry::Job { .. }
            | Entry::Gap { .. }
            | Entry::UsageUnknown { .. }
            | Entry::Other => {}
        }
    }

    /// The agent's process has ended.
    fn stop(&mut self) {
        self.clock.end_all();
        self.clock.rest(self.full_screen && self.idle);
        self.go_on();
        self.starting = true;
    }

    fn go_on(&mut self) {
        if std::mem::take(&mut self.clock.asking) {
            self.clock.book_waiting();
        }
        (self.starting, self.idle) = (false, false);
    }

    fn prompt(&mut self, actor: ActorNumber) {
        let who = self.actors.entry(actor).or_default();
        // A turn that a person cut short has no end on record, nor has its last step.
        for index in self.adrift.drain(..).chain(who.endless.take()) {
            self.clock.abandon(index);
        }
        who.turn_is_over = false;
        let is_agent = who.actor.is_some_and(|actor| actor.agent.is_some());
        self.clock.rest(self.full_screen || !(self.starting && is_agent));
        self.go_on();
        self.last_heard = Some(actor);
        if std::mem::replace(&mut self.turn_has_begun, true) {
            self.clock.place.turn += 1;
            self.marks.push((self.clock.place, self.clock.elapsed.millis));
        }
    }

    fn step(&mut self, step: &'a Step) {
        let who = self.actors.entry(step.actor).or_default();
        who.endless.take().into_iter().for_each(|index| self.clock.end(index, None));
        if std::mem::take(&mut who.turn_is_over) && self.idle {
            // It was woken by something other than a person, such as a task in the background.
            self.clock.rest(self.full_screen);
        }
        let ends = self.ending.contains(&step.step);
        let is_agent = who.actor.is_some_and(|actor| actor.agent.is_some());
        // An agent has done its planning by the time that it calls its plan tool.
        let instant = !ends && is_agent && step.kind.activity() == Activity::Planning;
        let runs = step.refused.is_none() && !instant;
        let index = self.clock.lines.len();
        if runs && ends {
            who.open.pop_if(|last| self.clock.lines[*last].state == State::Over);
            who.open.push(index);
        } else if runs {
            who.endless = Some(index);
            self.adrift.extend(who.actor.and_then(|actor| actor.parent).map(|_| index));
        }
        self.go_on();
        (self.last_heard, self.turn_has_begun) = (Some(step.actor), true);
        let mut line = Line::new(step, self.clock.place);
        line.opens_loop = step.over && self.looping.insert(step.streak);
        self.clock.begin(line, runs);
    }

    fn turn_end(&mut self, actor: ActorNumber) {
        let who = self.actors.entry(actor).or_default();
        for index in who.open.drain(..).chain(who.endless.take()) {
            self.clock.end(index, None);
        }
        who.turn_is_over = true;
        if who.actor.is_none_or(|actor| actor.parent.is_none()) {
            self.adrift.drain(..).for_each(|index| self.clock.end(index, None));
            self.clock.rest(false);
            self.go_on();
            self.idle = true;
        }
    }

    /// Steps are numbered in order, and with no gap unless lines were lost.
    fn index_of(&self, step: StepNumber) -> Option<usize> {
        let lines = &self.clock.lines;
        let guess = step.wrapping_sub(lines.first()?.step.step) as usize;
        match lines.get(guess) {
            Some(line) if line.step.step == step => Some(guess),
            _ => lines.binary_search_by_key(&step, |line| line.step.step).ok(),
        }
    }

    fn charge(&mut self, at: Time, usage: &'a Usage, spend: Spend, charges: &mut Vec<Charge<'a>>) {
        let (actor, model) = (usage.actor, usage.model.as_deref());
        let parts = usage.steps.iter().filter_map(|&step| self.index_of(step)).count();
        if parts == 0 {
            let mark = self.marks.partition_point(|(place, _)| place.at <= at).saturating_sub(1);
            let first_phase = self.marks.get(1).and_then(|(place, _)| place.phase);
            let Place { turn, phase, .. } = self.marks[mark].0;
            let place = Place { at, turn, phase: phase.or(first_phase) };
            return charges.push(Charge { place, actor, model, activity: None, spend });
        }
        let mut part = 0;
        for &step in &usage.steps {
            let Some(index) = self.index_of(step) else { continue };
            let (line, spend) = (&mut self.clock.lines[index], spend.part(part, parts));
            part += 1;
            *line.spend.get_or_insert_default() += spend;
            line.model = model;
            let (place, activity) = (Place { at, ..line.place }, Some(line.activity()));
            charges.push(Charge { place, actor, model, activity, spend });
        }
    }

    /// An actor, and those above it.
    fn chain(&self, actor: ActorNumber) -> impl Iterator<Item = ActorNumber> {
        std::iter::successors(Some(actor), |actor| self.actors.get(actor)?.actor?.parent)
            .take(DEEPEST)
    }

    /// Marks each execution that follows a plan update, and counts the executions of the main agent and its subagents.
    fn mark_cycles(&mut self) -> u64 {
        let named_main = self.actors.values().filter_map(|who| who.actor);
        let main = named_main.filter(|actor| actor.id == event::Actor::MAIN).map(|a| a.actor).min();
        let main = main.or_else(|| self.chain(self.last_heard?).last());
        let (mut executions, mut chain) = (0, Vec::new());
        for index in 0..self.clock.lines.len() {
            let Line { step, denied, .. } = self.clock.lines[index];
            if step.kind == Kind::Plan {
                self.actors.entry(step.actor).or_default().has_planned = true;
            } else if step.kind.activity() == Activity::Execution
                && step.refused.is_none()
                && !denied
            {
                chain.clear();
                chain.extend(self.chain(step.actor));
                executions += u64::from(main.is_some_and(|main| chain.contains(&main)));
                for actor in &chain {
                    let planned = &mut self.actors.entry(*actor).or_default().has_planned;
                    self.clock.lines[index].closes_cycle |= std::mem::take(planned);
                }
            }
        }
        executions
    }
}
