//! Printing Go values that JSON cannot hold.

use std::{borrow::Cow, fmt};

use super::{Arg, TooLong};

/// Takes the parts of a [`Composite`], one at a time.
pub type Visitor<'v> = dyn FnMut(Label<'_>, Arg<'_>) -> Result<(), TooLong> + 'v;

/// A slice, map, struct or named basic value. The printer recurses into it, so it must not be cyclic or very deep.
pub trait Composite: fmt::Debug {
    /// What `%T` prints. That of a pointer starts with `*`.
    fn type_name(&self) -> Cow<'static, str>;

    /// How its parts are put together.
    fn shape(&self) -> Shape;

    /// What its `String` method returns, if it has one.
    fn string(&self) -> Option<String>;

    /// Shows `visit` each part, in the order in which they are printed.
    fn parts(&self, visit: &mut Visitor<'_>) -> Result<(), TooLong>;
}

/// A composite equals only itself.
impl PartialEq for dyn Composite + '_ {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

/// The kind of a [`Composite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A slice.
    Slice,
    /// A nil slice.
    NilSlice,
    /// A map.
    Map,
    /// A nil map.
    NilMap,
    /// A struct, or a pointer to one.
    Struct,
    /// A named basic type, whose one part is the basic value.
    Basic,
}

/// What is printed before a part.
#[derive(Clone, Copy, Debug)]
pub enum Label<'a> {
    /// Nothing.
    None,
    /// A map's key.
    Key(Arg<'a>),
    /// A field's name, which only `%+v` and `%#v` print.
    Field(&'a str),
}
