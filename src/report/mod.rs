//! What people and their tools are shown.
