//! `gov check`, `gov report` and `gov export`. `tests/consumers` has other programs read the same outputs.

mod check;
mod export;
mod foreign_text;
mod page;
mod stalls;
mod traces;
