//! What the rule needs to know of a kind: how each field merges, and what the server makes of its value.

use serde_json::Value;

use super::Part;

/// One version of one kind, without descriptions or validations.
#[derive(Debug)]
pub struct Schema {
    /// Types refer to each other by position, as they may be recursive.
    pub(super) types: Box<[Type]>,
    pub(super) root: TypeId,
    pub(super) status_subresource: bool,
}

/// A position in [`Schema::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TypeId(pub usize);

/// The shapes that a value may take. A schema without a `type` allows all three.
#[derive(Debug, Default)]
pub(super) struct Type {
    pub scalar: Option<Scalar>,
    pub list: Option<List>,
    pub map: Option<Map>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scalar {
    Any,
    Boolean,
    Integer,
    Number,
    String,
    /// Base64.
    Bytes,
    Quantity,
    Time,
}

#[derive(Debug)]
pub(super) struct List {
    pub items: TypeId,
    pub merge: ListMerge,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum ListMerge {
    /// Replaced whole.
    Atomic,
    /// Item by item, each known by its value.
    Set,
    /// Item by item, each known by these fields.
    Keyed(Box<[Box<str>]>),
}

#[derive(Debug)]
pub(super) struct Map {
    /// Sorted by name.
    pub fields: Box<[(Box<str>, Slot)]>,
    /// Where undeclared fields go. Without it, they are refused.
    pub rest: Option<Slot>,
    /// Whether it is replaced whole.
    pub atomic: bool,
}

/// A place for a value: a field, or any item of a list or map.
#[derive(Debug)]
pub(super) struct Slot {
    pub r#type: TypeId,
    pub storage: Storage,
    /// What the server fills in when the value is left out.
    pub default: Option<Box<Value>>,
}

/// How the server keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// As JSON, with a null replaced by the default.
    Json,
    /// As JSON, even a null.
    NullableJson,
    /// Possibly not at all: an apply accepts it, and then it is pruned or reset.
    Doubtful,
    /// In a Go struct's field, where null is absence. OpenAPI does not say whether a zero is too.
    GoField,
    /// In a Go struct's field that is not a pointer, so a zero is absence.
    GoPlainField,
    /// In a Go map.
    GoEntry,
}

impl Storage {
    pub(super) fn is_go_field(self) -> bool {
        matches!(self, Self::GoField | Self::GoPlainField)
    }

    pub(super) fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::NullableJson)
    }
}

impl Slot {
    pub(super) fn new(r#type: TypeId, storage: Storage) -> Self {
        Self { r#type, storage, default: None }
    }
}

impl Map {
    pub(super) fn declared(&self, name: &str) -> Option<&Slot> {
        let position = self.fields.binary_search_by(|(field, _)| (**field).cmp(name)).ok()?;
        self.fields.get(position).map(|(_, slot)| slot)
    }

    pub(super) fn slot(&self, name: &str) -> Option<&Slot> {
        self.declared(name).or(self.rest.as_ref())
    }
}

impl Type {
    /// Its shape as a map, if that merges field by field.
    pub(super) fn granular_map(&self) -> Option<&Map> {
        self.map.as_ref().filter(|map| !map.atomic)
    }

    /// Its shape as a list, if that merges item by item.
    pub(super) fn granular_list(&self) -> Option<&List> {
        self.list.as_ref().filter(|list| list.merge != ListMerge::Atomic)
    }
}

impl Schema {
    /// Whether the kind's status is written through `/status`, and not with the object.
    pub fn has_status_subresource(&self) -> bool {
        self.status_subresource
    }

    #[expect(clippy::indexing_slicing, reason = "an id is only ever made for a type already in the table")]
    pub(super) fn get(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }

    /// The top-level field `name`.
    pub(super) fn top(&self, name: &str) -> Option<&Slot> {
        self.get(self.root).map.as_ref()?.slot(name)
    }

    /// Whether an apply to `part` neither writes nor comes to own the top-level field `name`.
    pub(super) fn discards(&self, part: Part, name: &str) -> bool {
        match part {
            Part::Main => self.status_subresource && name == "status",
            Part::Status => name == "spec",
        }
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.top("kind").is_some_and(|slot| slot.storage.is_go_field())
    }
}
