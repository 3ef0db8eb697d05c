//! One session over time: a lane for each activity, and the shares of planning and execution so far.
//!
//! Steps and waits are laid end to end, each as wide as the time that is charged to it.

use maud::{Markup, html};

use super::chart::{self, Label, left};
use crate::report::format::{self, duration};
use crate::rule::step::Phase;
use crate::stats::tally::seconds;
use crate::stats::{Books, Line};

const LANES: [&str; 4] = ["planning", "gathering", "execution", "waiting"];
const WAITING: usize = 3;
/// The most that one wait takes up, as a part of all the time that is not waiting.
const WIDEST_WAIT: f64 = 0.05;
/// With more pieces than this, they are summed into so many columns.
const COLUMNS: usize = 500;
const MARK_WIDTH: f64 = 0.018;

struct Piece<'a> {
    line: Option<&'a Line<'a>>,
    /// `None` for time that is neither a step's nor waiting.
    lane: Option<usize>,
    phase: Option<Phase>,
    millis: u64,
    x: f64,
    width: f64,
}

pub struct Timeline<'a> {
    pieces: Vec<Piece<'a>>,
    shortened: bool,
}

impl<'a> Timeline<'a> {
    pub fn of(books: &'a Books<'_>) -> Self {
        let piece =
            |line, lane, phase, millis| Piece { line, lane, phase, millis, x: 0.0, width: 0.0 };
        let rests = books.rests.iter().map(|rest| {
            (
                rest.ended,
                piece(None, rest.waiting.then_some(WAITING), rest.place.phase, rest.millis),
            )
        });
        let steps = books.lines.iter().map(|line| {
            (
                line.began,
                piece(Some(line), Some(line.activity() as usize), line.place.phase, line.millis),
            )
        });
        let mut pieces: Vec<_> = rests.chain(steps).collect();
        // Of a rest and a step at one instant, the one that fills the time before it comes first.
        pieces.sort_by_key(|(at, piece)| {
            (*at, piece.line.map_or(1, |line| if line.thought > 0 { 0 } else { 2 }))
        });
        let mut pieces: Vec<_> = pieces.into_iter().map(|(_, piece)| piece).collect();

        let busy = pieces.iter().filter(|piece| piece.lane != Some(WAITING));
        let widest = busy.map(|piece| piece.millis as f64).sum::<f64>() * WIDEST_WAIT;
        let (mut end, mut shortened) = (0.0, false);
        for piece in &mut pieces {
            let cut = piece.lane == Some(WAITING) && piece.millis as f64 > widest;
            // Never nothing, so that steps within one millisecond keep their order.
            (piece.x, piece.width) =
                (end, if cut { widest } else { piece.millis as f64 }.max(0.01));
            end += piece.width;
            shortened |= cut;
        }
        for piece in &mut pieces {
            (piece.x, piece.width) = (piece.x / end, piece.width / end);
        }
        Self { pieces, shortened }
    }

    /// The time since the start, at five places.
    fn axis(&self) -> [Label; 5] {
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|x| {
            let before =
                |it: &Piece<'_>| it.millis as f64 * ((x - it.x) / it.width).clamp(0.0, 1.0);
            (x, duration(self.pieces.iter().map(before).sum::<f64>() / 1000.0))
        })
    }

    pub fn lanes(&self) -> Markup {
        let ys: [Label; 4] =
            std::array::from_fn(|lane| (0.875 - lane as f64 / 4.0, LANES[lane].into()));
        let phases = self.pieces.chunk_by(|a, b| a.phase == b.phase);
        let phases: Vec<_> =
            phases.filter_map(|run| Some((run[0].phase?, run.first()?, run.last()?))).collect();
        let plot = html! {
            @for (phase, first, last) in &phases {
                span class={ "phase " (phase.name()) } style={ (left(first.x)) (format!(";width:{:.2}%", (last.x + last.width - first.x) * 100.0)) } {
                    (phase.name()) span .wide { " phase" }
                }
            }
            svg viewBox="0 0 1000 100" preserveAspectRatio="none" {
                @if self.pieces.len() > COLUMNS { (self.columns()) } @else { (self.blocks()) }
            }
            (self.marks())
        };
        let class = if phases.is_empty() { "lanes" } else { "lanes phased" };
        html! {
            section {
                h2 { "Timeline" }
                p .legend {
                    span .key { span .bad { "▼" } " loop" }
                    span .key { span .bad { "✕" } " refused" }
                    @if self.shortened { span { "Long waits are shortened." } }
                }
                (chart::frame(class, "The steps over time, in one lane for each activity", &ys, &self.axis(), plot))
            }
        }
    }

    fn blocks(&self) -> Markup {
        html! {
            @for piece in &self.pieces { @if let Some(lane) = piece.lane {
                @let took = duration(seconds(piece.millis));
                rect class=(LANES[lane]) x=(format!("{:.1}", (piece.x * 1000.0).min(998.0))) y=(lane * 25 + 3)
                    width=(format!("{:.1}", (piece.width * 1000.0 - 1.0).max(1.5))) height="19" {
                    title { @match piece.line {
                        Some(Line { step, .. }) => { "Step " (step.step) ", " (step.kind) ", " (took) ": " (format::short(&step.summary, 120)) }
                        None => { "Waiting, " (took) }
                    } }
                }
            } }
        }
    }

    /// A column's height is the part of its time that the lane has.
    fn columns(&self) -> Markup {
        let mut filled = vec![[0.0; LANES.len()]; COLUMNS];
        for piece in &self.pieces {
            let Some(lane) = piece.lane else { continue };
            let (from, to) = (piece.x * COLUMNS as f64, (piece.x + piece.width) * COLUMNS as f64);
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
        // Where each lane, and last the row of loops, is free again.
        let mut free = [0.0; LANES.len() + 1];
        let mut fits = |row: usize, x: f64| {
            let fits = x >= free[row];
            if fits {
                free[row] = x + MARK_WIDTH;
            }
            fits
        };
        html! {
            @for piece in &self.pieces { @if let Some(line) = piece.line {
                @let x = piece.x + piece.width / 2.0;
                @if line.opens_loop && fits(LANES.len(), x) {
                    span .loop style=(left(x)) title={ "Planning loop at step " (line.step.step) } { "▼" }
                }
                @if let Some(refusal) = line.step.refused { @if fits(line.activity() as usize, x) {
                    span .cross style={ (left(x)) ";top:" (line.activity() as usize * 25) "%" }
                        title={ "Step " (line.step.step) " was refused: " (format::word(refusal).to_uppercase()) } { "✕" }
                } }
            } }
        }
    }

    pub fn shares(&self) -> Markup {
        let (mut sums, mut planning, mut execution) = ([0u64; 3], Vec::new(), Vec::new());
        let mut next = 0.0;
        for (index, piece) in self.pieces.iter().enumerate() {
            if let Some(sum) = piece.lane.and_then(|lane| sums.get_mut(lane)) {
                *sum += piece.millis;
            }
            let (x, working) = (piece.x + piece.width, sums.iter().sum::<u64>() as f64);
            if working > 0.0 && (x >= next || index + 1 == self.pieces.len()) {
                let starts = planning.is_empty().then_some(piece.x);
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
