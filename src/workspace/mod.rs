//! Timelines: what each turn changed in a workspace, and how to take it back.
//!
//! Contents and snapshots go into a store under `GOV_DIR/checkpoints`, which the sessions and worktrees of a
//! repository share. A session's own folder holds what each of its turns and restores changed.

// Snapshots and their store.
mod baseline;
mod children;
mod copier;
mod expiry;
mod folder;
mod ignores;
mod listing;
mod pack;
mod pattern;
mod scan;
mod scope;
mod snapshot;
mod store;
mod tree;

// Recording a turn.
mod calls;
mod commits;
mod effects;
mod ending;
mod foreign;
mod kept;
mod named;
mod open_span;
mod owners;
mod pauses;
mod recording;
mod so_far;

// The timeline, and reading it.
mod changed;
mod combine;
mod identity;
mod legacy;
mod patch;
mod record;
mod timeline;

// Taking back.
mod apply;
mod chosen;
mod goal;
mod plan;
mod request;
mod restore;

#[cfg(test)]
mod tests;

pub use self::baseline::{Baseline, changed_since};
pub use self::calls::{Call, CallKind};
pub use self::changed::{ChangedFile, TurnChanges};
pub use self::expiry::{Bounds, expire, prune_stores};
pub use self::folder::created;
pub use self::identity::{Likeness, has_listed_files};
pub use self::patch::Binary;
pub use self::record::{GitRef, Part, RestoreKind};
pub use self::recording::{Coverage, Recording, Running, Unscanned};
pub use self::request::{Request, Target};
pub use self::restore::{Planned, Restore};
pub use self::scope::Scope;
pub use self::snapshot::now;
pub use self::timeline::Timeline;
pub use self::tree::{Change, ChangeKind, LeftOutReason, Node, RelPath, changes_to_list};
