//! Agents' transcripts as input.
