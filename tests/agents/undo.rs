//! Undo, on the real agents.
