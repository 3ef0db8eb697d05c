//! Receipts and verifying, on the real agents.
