//! Receipts, verifying, and the verdict in CI.
