//! Installing beside hooks of the user, and keeping the history.
