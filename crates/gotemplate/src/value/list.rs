//! Go's slice.

use std::{cell::OnceCell, fmt, mem, ops::Deref, rc::Rc};

use super::{Str, Type, Value, dismantle};

/// An immutable slice that knows its element type and whether it is nil. It dereferences to `[Value]`.
#[derive(Clone)]
pub struct List(Rc<Inner>);

struct Inner {
    element: Type,
    nil: bool,
    items: Vec<Value>,
    /// Stands in for `items` once they have been sorted in place, the one change that a template can make.
    sorted: OnceCell<Vec<Value>>,
}

impl List {
    /// A slice of `element`s, which the items must be.
    pub fn new(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        Self(Rc::new(Inner { element, nil: false, items: items.into_iter().collect(), sorted: OnceCell::new() }))
    }

    /// A `[]interface {}`.
    pub fn any(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Type::Any, items)
    }

    /// A `[]string`.
    pub fn strings(items: impl IntoIterator<Item = impl Into<Str>>) -> Self {
        Self::new(Type::String, items.into_iter().map(|item| Value::String(item.into())))
    }

    /// A nil slice: empty, but `null` in JSON.
    pub fn nil(element: Type) -> Self {
        Self(Rc::new(Inner { element, nil: true, items: Vec::new(), sorted: OnceCell::new() }))
    }

    /// The type of the elements.
    pub fn element(&self) -> Type {
        self.0.element
    }

    /// Whether it is a nil slice.
    pub fn is_nil(&self) -> bool {
        self.0.nil
    }

    /// Go's `list[start:end]`, if that is in range.
    pub fn slice(&self, start: usize, end: usize) -> Option<Self> {
        let items = self.get(start..end)?;
        Some(if items.len() == self.len() { self.clone() } else { Self::new(self.element(), items.to_vec()) })
    }

    /// Sorts a `[]string`, for everyone who holds it.
    pub(crate) fn sort_strings(&self) {
        self.0.sorted.get_or_init(|| {
            let mut items = self.0.items.clone();
            items.sort_by(|left, right| left.as_str().cmp(&right.as_str()));
            items
        });
    }

    pub(crate) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub(super) fn take_if_last(&mut self) -> Vec<Value> {
        Rc::get_mut(&mut self.0).map(|inner| mem::take(&mut inner.items)).unwrap_or_default()
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0.sorted.get().unwrap_or(&self.0.items)
    }
}

/// The items are left out, since they may lead back here.
impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[]{} of {}", self.element(), self.len())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        dismantle(self.items.drain(..));
    }
}
