//! Scanning a history of transcripts.

pub fn run() {}
