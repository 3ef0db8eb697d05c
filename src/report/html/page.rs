//! The HTML document around a report, with its styles and script inlined.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::stats::prices;

/// Should any text get past escaping, it still cannot reach the network.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(title: &str, body: Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) " · gov report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (body) }
                footer {
                    "Made by gov " (env!("CARGO_PKG_VERSION")) ". Times are in UTC"
                    (chrono::Local::now().format("%:z")) ". Costs are at list prices (" (prices::source())
                    ") unless the settings give others. A + marks a figure that leaves something out, and a - one that is unknown."
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    markup.into_string()
}
