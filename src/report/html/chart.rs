//! The frame of a chart, and its lines. Shapes stretch with the page; labels are HTML, so they stay readable on a phone.
//!
//! Every position is from 0 to 1, left to right and bottom to top.

use std::fmt::Write;

use maud::{Markup, html};

use crate::report::format::percent;
use crate::stats::sums::PLANNING_GUIDE;

pub type Label = (f64, String);

pub fn left(x: f64) -> String {
    format!("left:{:.2}%", x * 100.0)
}

fn bottom(y: f64) -> String {
    format!("bottom:{:.2}%", y * 100.0)
}

/// `what` tells a screen reader what the chart shows.
pub fn frame(class: &str, what: &str, ys: &[Label], xs: &[Label], plot: Markup) -> Markup {
    html! {
        div class={ "chart " (class) } role="img" aria-label=(what) {
            div .plot {
                @for (y, label) in ys { div .y style=(bottom(*y)) { span { (label) } } }
                (plot)
                // A phone has room for every other one.
                @for (index, (x, label)) in xs.iter().enumerate() {
                    span .x.wide[index % 2 == 1].first[*x <= 0.0].last[*x >= 1.0] style=(left(*x)) { (label) }
                }
            }
        }
    }
}

/// Lines of shares, against the guide. A line is a class and its points; `top` is the share at the top.
pub fn shares(
    what: &str,
    top: f64,
    xs: &[Label],
    lines: &[(&str, Vec<(f64, f64)>)],
    dots: bool,
) -> Markup {
    let ys = [0.0, 0.5, 1.0].map(|y| (y, percent(Some(y * top))));
    let path = |points: &[(f64, f64)]| {
        points.iter().fold(String::new(), |mut path, (x, y)| {
            let _ = write!(path, "{:.1},{:.1} ", x * 1000.0, (1.0 - y / top) * 100.0);
            path
        })
    };
    let plot = html! {
        div .guide style=(bottom(PLANNING_GUIDE / top)) {}
        svg viewBox="0 0 1000 100" preserveAspectRatio="none" {
            @for (class, points) in lines { polyline class=(class) points=(path(points)) {} }
        }
        @for (class, points) in lines { @if dots || points.len() == 1 { @for (x, y) in points {
            i class={ "dot " (class) } style={ (left(*x)) ";" (bottom(y / top)) } title=(percent(Some(*y))) {}
        } } }
    };
    html! {
        p .legend {
            @for (class, _) in lines.chunk_by(|a, b| a.0 == b.0).map(|same| &same[0]) { span .key { b class=(class) {} (class) } }
            span .key { b .guideline {} (percent(Some(PLANNING_GUIDE))) " guide" }
        }
        (frame("lines", what, &ys, xs, plot))
    }
}

/// A round figure, whose half is round too, with some room above `value`.
pub fn round_up(value: f64) -> f64 {
    let value = (value * 1.1).max(0.01);
    let power = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|step| step * power);
    steps.into_iter().find(|step| *step >= value).unwrap_or(10.0 * power)
}
