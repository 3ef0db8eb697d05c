//! A repeat checkpoint beside `git status`.

pub fn run() {}
