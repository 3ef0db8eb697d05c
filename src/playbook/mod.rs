//! Playbooks: STRIPS actions, planned and run in waves.
