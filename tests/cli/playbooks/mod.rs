//! `gov solve`.
