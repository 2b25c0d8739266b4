//! Runs a pipeline and plans a composite.
