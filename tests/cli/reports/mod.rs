//! `gov report` and `gov export`.
