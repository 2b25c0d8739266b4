//! Go's map with string keys.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt, mem,
    rc::Rc,
};

use super::{Str, Type, Value, dismantle};
use crate::{Call, Failure, Function, call::ENTRY_SIZE};

/// The contents of a [`Map`], in the order of their keys.
pub type Entries = BTreeMap<Str, Value>;

/// A reference to a mutable map that knows its element type and whether it is nil. Clones see each other's changes.
#[derive(Clone)]
pub struct Map(Rc<Inner>, Option<&'static MapType>);

/// A named map type, such as Helm's `Values`.
#[derive(Debug)]
pub struct MapType {
    /// What `%T` prints.
    pub name: &'static str,
    /// The methods, which hide keys. Their bodies use [`Args::receiving_map`](crate::Args::receiving_map).
    pub methods: &'static [Function],
}

struct Inner {
    element: Type,
    nil: bool,
    /// The run has this map on its list of those that may close a cycle.
    linked: Cell<bool>,
    /// No borrow outlives a method of `Map`. Readers get a snapshot, and a write while one is held makes a copy.
    entries: RefCell<Rc<Entries>>,
}

impl Map {
    /// A map to `element`s, which the values must be. Of two equal keys the later one counts.
    pub fn new(element: Type, entries: impl IntoIterator<Item = (impl Into<Str>, Value)>) -> Self {
        Self::with(element, false, entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// A `map[string]interface {}`.
    pub fn any(entries: impl IntoIterator<Item = (impl Into<Str>, Value)>) -> Self {
        Self::new(Type::Any, entries)
    }

    /// An empty `map[string]interface {}`.
    pub fn empty() -> Self {
        Self::with(Type::Any, false, Entries::new())
    }

    /// A nil map: empty, `null` in JSON, and an error to write to.
    pub fn nil(element: Type) -> Self {
        Self::with(element, true, Entries::new())
    }

    fn with(element: Type, nil: bool, entries: Entries) -> Self {
        Self(Rc::new(Inner { element, nil, linked: Cell::new(false), entries: RefCell::new(Rc::new(entries)) }), None)
    }

    /// The same map, converted to a named type or to none.
    pub fn of_type(&self, named: Option<&'static MapType>) -> Self {
        Self(self.0.clone(), named)
    }

    pub(super) fn type_name(&self) -> Option<&'static str> {
        self.1.map(|named| named.name)
    }

    pub(crate) fn method(&self, name: &str) -> Option<&'static Function> {
        self.1?.methods.iter().find(|method| method.name == name)
    }

    /// The type of the values.
    pub fn element(&self) -> Type {
        self.0.element
    }

    /// Whether it is a nil map.
    pub fn is_nil(&self) -> bool {
        self.0.nil
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.entries.borrow().len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under `key`.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.0.entries.borrow().get(key.as_ref()).cloned()
    }

    /// The entries as they are now. This copies nothing, and the map may be changed while it is held.
    pub fn entries(&self) -> Rc<Entries> {
        self.0.entries.borrow().clone()
    }

    /// Go's `m[key] = value`. The run is charged, and will undo any cycle when it ends.
    pub fn set(&self, call: &mut Call<'_>, key: impl Into<Str>, value: Value) -> Result<(), Failure> {
        if self.is_nil() {
            return Err("assignment to entry in nil map".into());
        }
        if matches!(value, Value::List(_) | Value::Map(_) | Value::Opaque(_)) && !self.0.linked.replace(true) {
            call.linked.push(self.clone());
        }
        let old = Rc::make_mut(&mut self.0.entries.borrow_mut()).insert(key.into(), value);
        Ok(if old.is_none() { call.allocate(ENTRY_SIZE) } else { Ok(()) }?)
    }

    /// Go's `m[key] = value`, for making a run's data. `value` must not lead back to this map, or both will leak.
    pub fn insert(&self, key: impl Into<Str>, value: Value) {
        Rc::make_mut(&mut self.0.entries.borrow_mut()).insert(key.into(), value);
    }

    /// Go's `delete(m, key)`.
    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        Rc::make_mut(&mut self.0.entries.borrow_mut()).remove(key.as_ref())
    }

    /// Whether the two are one map.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub(crate) fn clear(&self) {
        self.0.linked.set(false);
        self.0.entries.take();
    }

    pub(super) fn take_if_last(&mut self) -> Entries {
        Rc::get_mut(&mut self.0).map(Inner::take).unwrap_or_default()
    }
}

impl Inner {
    fn take(&mut self) -> Entries {
        Rc::get_mut(self.entries.get_mut()).map(mem::take).unwrap_or_default()
    }
}

/// The entries are left out, since they may lead back here.
impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "map[string]{} of {}", self.element(), self.len())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        dismantle(self.take().into_values());
    }
}
