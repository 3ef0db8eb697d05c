//! `gov stats`, `gov log`, `gov status` and `gov check`.
