//! Loops and stalls across turns.
