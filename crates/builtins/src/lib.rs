//! The functions that run in process.
