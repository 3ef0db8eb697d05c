//! A table that `page.js` searches and pages. Only its first page is made of elements.
//!
//! A browser loads text far faster than elements, and short text faster still. So each row is also kept as a line:
//! the number of its shape, then its runs of text, each after a `>`. A shape is a row's tags, with `<>` for each run.
//! The text is escaped and no shape has a script in it, so neither can end the element that holds it.

use std::fmt::Write;

use foldhash::HashMap;
use maud::{Markup, PreEscaped, html};

/// Rows that are shown at once.
pub const PAGE: usize = 100;

/// Each filter is a word to find in a row's `data-is`, and a label. No row may hold a line feed.
pub fn long_table(
    headers: Markup,
    filters: &[(&str, &str)],
    rows: impl Iterator<Item = Markup>,
) -> Markup {
    let (mut shown, mut shapes, mut lines) = (String::new(), String::new(), String::new());
    let (mut numbers, mut count) = (HashMap::default(), 0);
    for PreEscaped(row) in rows {
        count += 1;
        if count <= PAGE {
            shown.push_str(&row);
        }
        let (shape, texts) = split_row(&row);
        let next = numbers.len();
        let number = *numbers.entry(shape).or_insert_with_key(|shape| {
            shapes.extend([shape, "\n"]);
            next
        });
        let _ = writeln!(lines, "{number}{texts}");
    }
    html! {
        div .long data-page=(PAGE) {
            div .controls hidden {
                input type="search" placeholder="Search" aria-label="Search";
                select aria-label="Filter" { @for (word, name) in filters { option value=(word) { (name) } } }
                output {}
                button type="button" value="-1" aria-label="Previous page" { "‹" }
                button type="button" value="1" aria-label="Next page" { "›" }
            }
            table { thead { tr { (headers) } } tbody { (PreEscaped(shown)) } }
            @if count > PAGE {
                noscript { p .note { "These are the first " (PAGE) " rows. Allow scripts to see the rest." } }
            }
            script type="text/plain" { (PreEscaped(shapes)) }
            script type="text/plain" { (PreEscaped(lines)) }
        }
    }
}

/// A row's shape, and its runs of text, each after a `>`.
fn split_row(row: &str) -> (String, String) {
    let (mut shape, mut texts) = (String::with_capacity(row.len()), String::new());
    for chunk in row.split_inclusive('>') {
        let (text, tag) = chunk.split_at(chunk.find('<').unwrap_or(chunk.len()));
        if !text.is_empty() {
            shape.push_str("<>");
            texts.extend([">", text]);
        }
        shape.push_str(tag);
    }
    (shape, texts)
}
