//! `gov classify`.
