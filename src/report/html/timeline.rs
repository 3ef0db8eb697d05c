//! One session over time: a lane for each activity, and the shares of planning and execution so far.
//!
//! Steps and waits are laid end to end, each as wide as its time.

use maud::{Markup, html};

use super::chart::{self, Label, left};
use crate::report::format::{self, duration};
use crate::rule::step::Phase;
use crate::stats::sums::seconds;
use crate::stats::{Breakdown, TimedStep};

const LANES: [&str; 4] = ["planning", "gathering", "execution", "waiting"];
const WAITING: usize = 3;
/// The most that one wait takes up, as a part of all the time that is not waiting.
const WIDEST_WAIT: f64 = 0.05;
/// With more segments than this, they are summed into this many columns.
const COLUMNS: usize = 500;
const MARK_WIDTH: f64 = 0.018;

struct Segment<'a> {
    timed: Option<&'a TimedStep<'a>>,
    /// `None` for time that is neither a step's nor waiting.
    lane: Option<usize>,
    phase: Option<Phase>,
    millis: u64,
    x: f64,
    width: f64,
}

pub struct Timeline<'a> {
    segments: Vec<Segment<'a>>,
    shortened: bool,
}

impl<'a> Timeline<'a> {
    pub fn of(breakdown: &'a Breakdown<'_>) -> Self {
        let segment =
            |timed, lane, phase, millis| Segment { timed, lane, phase, millis, x: 0.0, width: 0.0 };
        let intervals = breakdown.intervals.iter().map(|it| {
            let lane = it.waiting.then_some(WAITING);
            ((it.ended, 1), segment(None, lane, it.position.phase, it.millis))
        });
        let steps = breakdown.steps.iter().map(|it| {
            // When an interval ends just as a step begins, the step comes first only if it has thinking time.
            let order = (it.began, if it.thinking > 0 { 0 } else { 2 });
            (order, segment(Some(it), Some(it.activity() as usize), it.position.phase, it.millis))
        });
        let mut segments: Vec<_> = intervals.chain(steps).collect();
        segments.sort_by_key(|(order, _)| *order);
        let mut segments: Vec<_> = segments.into_iter().map(|(_, segment)| segment).collect();

        let busy = segments.iter().filter(|segment| segment.lane != Some(WAITING));
        let widest = busy.map(|segment| segment.millis as f64).sum::<f64>() * WIDEST_WAIT;
        let (mut end, mut shortened) = (0.0, false);
        for segment in &mut segments {
            let cut = segment.lane == Some(WAITING) && segment.millis as f64 > widest;
            // The width is never 0, so that steps within one millisecond keep their order.
            (segment.x, segment.width) =
                (end, if cut { widest } else { segment.millis as f64 }.max(0.01));
            end += segment.width;
            shortened |= cut;
        }
        for segment in &mut segments {
            (segment.x, segment.width) = (segment.x / end, segment.width / end);
        }
        Self { segments, shortened }
    }

    /// The time since the start, at five places.
    fn axis(&self) -> [Label; 5] {
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|x| {
            let before =
                |it: &Segment<'_>| it.millis as f64 * ((x - it.x) / it.width).clamp(0.0, 1.0);
            (x, duration(self.segments.iter().map(before).sum::<f64>() / 1000.0))
        })
    }

    pub fn lanes(&self) -> Markup {
        let ys: [Label; 4] =
            std::array::from_fn(|lane| (0.875 - lane as f64 / 4.0, LANES[lane].into()));
        let phases = self.segments.chunk_by(|a, b| a.phase == b.phase);
        let phases: Vec<_> =
            phases.filter_map(|run| Some((run[0].phase?, run.first()?, run.last()?))).collect();
        let plot = html! {
            @for (phase, first, last) in &phases {
                span class={ "phase " (phase.name()) } style={ (left(first.x)) (format!(";width:{:.2}%", (last.x + last.width - first.x) * 100.0)) } {
                    (phase.name()) span .wide { " phase" }
                }
            }
            svg viewBox="0 0 1000 100" preserveAspectRatio="none" {
                @if self.segments.len() > COLUMNS { (self.columns()) } @else { (self.blocks()) }
            }
            (self.marks())
        };
        let class = if phases.is_empty() { "lanes" } else { "lanes phased" };
        html! {
            section {
                h2 { "Timeline" }
                p .legend {
                    span .key { span .bad { "▼" } " loop" }
                    span .key { span .bad { "■" } " stall" }
                    span .key { span .bad { "✕" } " refused" }
                    @if self.shortened { span { "Long waits are shortened." } }
                }
                (chart::frame(class, "The steps over time, in one lane for each activity", &ys, &self.axis(), plot))
            }
        }
    }

    fn blocks(&self) -> Markup {
        html! {
            @for segment in &self.segments { @if let Some(lane) = segment.lane {
                @let took = duration(seconds(segment.millis));
                rect class=(LANES[lane]) x=(format!("{:.1}", (segment.x * 1000.0).min(998.0))) y=(lane * 25 + 3)
                    width=(format!("{:.1}", (segment.width * 1000.0 - 1.0).max(1.5))) height="19" {
                    title { @match segment.timed {
                        Some(TimedStep { step, .. }) => { "Step " (step.step) ", " (step.kind) ", " (took) ": " (format::short(&step.summary, 120)) }
                        None => { "Waiting, " (took) }
                    } }
                }
            } }
        }
    }

    /// A column's height is the part of its time that the lane has.
    fn columns(&self) -> Markup {
        let mut filled = vec![[0.0; LANES.len()]; COLUMNS];
        for segment in &self.segments {
            let Some(lane) = segment.lane else { continue };
            let (from, to) =
                (segment.x * COLUMNS as f64, (segment.x + segment.width) * COLUMNS as f64);
            for (column, lanes) in
                filled.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
            {
                lanes[lane] += to.min(column as f64 + 1.0) - from.max(column as f64);
            }
        }
        let width = 1000 / COLUMNS;
        let outline = |lane: usize| {
            let floor = lane * 25 + 22;
            let tops = filled
                .iter()
                .map(|lanes| format!("V{:.1}h{width}", floor as f64 - lanes[lane] * 19.0));
            format!("M0 {floor}{}V{floor}z", tops.collect::<String>())
        };
        html! { @for (lane, name) in LANES.iter().enumerate() { path class=(name) d=(outline(lane)) {} } }
    }

    /// A mark that would cover the one before it is left out.
    fn marks(&self) -> Markup {
        // The x from which the next mark fits, for each lane and then for the row of loops and stalls.
        let mut free = [0.0; LANES.len() + 1];
        let mut fits = |row: usize, x: f64| {
            let fits = x >= free[row];
            if fits {
                free[row] = x + MARK_WIDTH;
            }
            fits
        };
        html! {
            @for segment in &self.segments { @if let Some(timed) = segment.timed {
                @let x = segment.x + segment.width / 2.0;
                @if timed.starts_loop && fits(LANES.len(), x) {
                    span .loop style=(left(x)) title={ "Planning loop at step " (timed.step.step) } { "▼" }
                }
                @if timed.starts_stall && fits(LANES.len(), x) {
                    span .loop style=(left(x)) title={ "Stall from step " (timed.step.step) } { "■" }
                }
                @if let Some(refusal) = timed.step.refused { @if fits(timed.activity() as usize, x) {
                    span .cross style={ (left(x)) ";top:" (timed.activity() as usize * 25) "%" }
                        title={ "Step " (timed.step.step) " was refused: " (format::code(refusal)) } { "✕" }
                } }
            } }
        }
    }

    pub fn shares(&self) -> Markup {
        let (mut sums, mut planning, mut execution) = ([0u64; 3], Vec::new(), Vec::new());
        let mut next = 0.0;
        for (index, segment) in self.segments.iter().enumerate() {
            if let Some(sum) = segment.lane.and_then(|lane| sums.get_mut(lane)) {
                *sum += segment.millis;
            }
            let (x, working) = (segment.x + segment.width, sums.iter().sum::<u64>() as f64);
            if working > 0.0 && (x >= next || index + 1 == self.segments.len()) {
                let starts = planning.is_empty().then_some(segment.x);
                for x in starts.into_iter().chain([x]) {
                    planning.push((x, sums[0] as f64 / working));
                    execution.push((x, sums[2] as f64 / working));
                }
                next = x + 1.0 / COLUMNS as f64;
            }
        }
        let lines = [("planning", planning), ("execution", execution)];
        html! {
            section {
                h2 { "Planning against execution" }
                p .note { "Each one's share of the working time so far." }
                (chart::shares("The shares of planning and execution over time", 1.0, &self.axis(), &lines, false))
            }
        }
    }
}
