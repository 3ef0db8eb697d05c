//! Read-only, settings and secrets.
