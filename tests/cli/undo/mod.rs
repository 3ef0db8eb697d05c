//! Undo, turn by turn.
