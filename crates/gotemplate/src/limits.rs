//! The bounds on a template and on one run of it. Go has none of them, bar a stack depth.

/// How deeply actions and parentheses may nest in the source. Each `else if` counts as no level.
pub const MAX_NESTING: usize = 500;

/// How deeply `template`, `block` and `include` may call each other. Each action or parenthesis that is open around a
/// call counts as a level too.
pub const MAX_CALL_DEPTH: usize = 20_000;

/// How deeply lists and maps may nest in a value that is printed, compared, copied or encoded.
pub const MAX_VALUE_DEPTH: usize = 200;

/// The work of one run. A text, an operand, a field, a turn of a loop and a visit to part of a value are one step
/// each. Functions charge more for long arguments.
pub const MAX_STEPS: usize = 5_000_000;

/// The length in bytes of the output, and of any one string.
pub const MAX_STRING: usize = 16 << 20;

/// The length of any one list.
pub const MAX_LIST: usize = 1_000_000;

/// The bytes of all the strings, lists and maps that one run makes, whether or not it keeps them.
pub const MAX_ALLOCATED: usize = 256 << 20;

/// A limit that was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// [`MAX_NESTING`].
    #[error("actions or parentheses are nested more than {MAX_NESTING} deep")]
    Nesting,
    /// [`MAX_CALL_DEPTH`].
    #[error("exceeded maximum template depth ({MAX_CALL_DEPTH}): look for a template that calls itself without end")]
    CallDepth,
    /// [`MAX_VALUE_DEPTH`].
    #[error("a value is nested more than {MAX_VALUE_DEPTH} deep, or contains itself")]
    ValueDepth,
    /// [`MAX_STEPS`].
    #[error("the template took more than {MAX_STEPS} steps: look for a huge range or a value that keeps growing")]
    Steps,
    /// [`MAX_STRING`].
    #[error("a string or the output would be longer than {} MiB", MAX_STRING >> 20)]
    String,
    /// [`MAX_LIST`].
    #[error("a list would have more than {MAX_LIST} items")]
    List,
    /// [`MAX_ALLOCATED`].
    #[error("the template made more than {} MiB of strings, lists and maps", MAX_ALLOCATED >> 20)]
    Allocated,
}
