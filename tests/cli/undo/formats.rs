//! Timelines as earlier releases stored them.
