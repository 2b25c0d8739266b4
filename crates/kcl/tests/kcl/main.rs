//! Loads programs from real registries, repositories and files, and runs them with KCL's library.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod cases;
mod downloads;
mod files;
mod fixture;
mod git_server;
mod registries;
mod repositories;

flatplane_kcl_eval::worker_in_tests!();
