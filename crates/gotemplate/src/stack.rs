//! Recursion that does not depend on the size of the thread's stack.

/// Enough for any function, and for a walk over a value or a tree that is within the limits.
const RESERVE: usize = 1 << 20;

/// What an ordinary template takes on top of that.
const HEADROOM: usize = 256 << 10;

const SEGMENT: usize = 8 << 20;

/// Runs `work` with the reserve, on a new segment if need be. Whatever recurses by a template's nesting goes through
/// this at each level.
pub(crate) fn ensure<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RESERVE, SEGMENT, work)
}

/// Starts `work` with so much that the calls to [`ensure`] within it rarely need a segment each.
pub(crate) fn enter<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RESERVE + HEADROOM, SEGMENT, work)
}

/// Whether [`ensure`] would have to map a segment.
pub(crate) fn is_low() -> bool {
    stacker::remaining_stack().is_none_or(|left| left < RESERVE)
}
