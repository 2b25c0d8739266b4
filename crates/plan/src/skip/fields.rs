//! Sets of fields: the one that an apply would own, and those that `managedFields` records.

use flatplane_object::Object;
use serde_json::Value;

use super::{
    Part, Verdict,
    schema::{List, ListMerge, Map, Scalar, Schema, TypeId},
    stored,
};

/// The fields of `metadata` that no manager owns.
pub(super) const UNOWNED_METADATA: &[&str] =
    &["creationTimestamp", "generation", "managedFields", "name", "namespace", "resourceVersion", "selfLink", "uid"];

/// One step of a path into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step<'a> {
    Field(&'a str),
    /// An item of a list: its key fields, or in a set its value, as canonical JSON.
    Item(String),
}

impl<'a> Step<'a> {
    /// Reads a key of `fieldsV1`.
    pub(super) fn parse(key: &'a str) -> Option<Self> {
        match key.split_once(':')? {
            ("f", name) => Some(Self::Field(name)),
            ("k" | "v", json) => serde_json::from_str(json).ok().map(Self::identified_by),
            _ => None,
        }
    }

    /// The step to `item` of a list that merges item by item, or the verdict on an apply that has such an item.
    pub(super) fn to_item(schema: &Schema, list: &List, item: &Value) -> Result<Self, Verdict> {
        let ListMerge::Keyed(keys) = &list.merge else {
            let is_scalar = !(item.is_object() || item.is_array() || item.is_null());
            return if is_scalar { Ok(Self::identified_by(item.clone())) } else { Err(Verdict::Unsure) };
        };
        let fields = item.as_object().ok_or(Verdict::Changed)?;
        let default = |key| schema.get(list.items).map.as_ref()?.declared(key)?.default.as_deref();
        // Whether an item may lack some of its keys depends on the server's version.
        let key = keys.iter().map(|key| Some((&**key, fields.get(&**key).or_else(|| default(key))?.clone())));
        key.collect::<Option<Value>>().map(Self::identified_by).ok_or(Verdict::Unsure)
    }

    fn identified_by(mut identity: Value) -> Self {
        let canonical = |value: &mut Value| {
            if let Some(whole) = value.as_number().and_then(stored::whole_number) {
                *value = whole.into();
            }
        };
        match &mut identity {
            Value::Object(fields) => fields.values_mut().for_each(canonical),
            scalar => canonical(scalar),
        }
        Self::Item(identity.to_string())
    }
}

/// The part of a `fieldsV1` that lies below `step`.
pub(super) fn below<'a>(fields: &'a Value, step: &Step<'_>) -> Option<&'a Value> {
    match step {
        Step::Field(name) => fields.get(format!("f:{name}")),
        Step::Item(_) => {
            fields.as_object()?.iter().find_map(|(key, set)| (Step::parse(key).as_ref() == Some(step)).then_some(set))
        }
    }
}

/// A set of paths, as a tree with no empty branch.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct FieldSet<'a> {
    /// Whether the path that leads here is itself in the set.
    member: bool,
    /// In the order of their steps.
    children: Vec<(Step<'a>, Self)>,
}

impl<'a> FieldSet<'a> {
    /// Reads the `fieldsV1` of a `managedFields` entry.
    pub(super) fn parse(fields: &'a Value) -> Option<Self> {
        let fields = fields.as_object()?;
        let mut set = Self { member: fields.is_empty(), children: Vec::with_capacity(fields.len()) };
        for (key, below) in fields {
            match key.as_str() {
                "." => set.member = true,
                key => set.children.push((Step::parse(key)?, Self::parse(below)?)),
            }
        }
        set.sorted()
    }

    /// What applying `desired` would own. If the server might refuse its shape, the error is the verdict.
    pub(super) fn applied(schema: &Schema, part: Part, desired: &'a Object) -> Result<Self, Verdict> {
        let mut set = Self::of(schema, schema.root, desired.as_value())?;
        if let Some((_, metadata)) = set.children.iter_mut().find(|(step, _)| *step == Step::Field("metadata")) {
            metadata.member = false;
            metadata.children.retain(|(step, _)| !matches!(step, Step::Field(name) if UNOWNED_METADATA.contains(name)));
        }
        set.children.retain(|(step, below)| match step {
            Step::Field("apiVersion" | "kind") => false,
            Step::Field(name) => !below.is_empty() && !schema.discards(part, name),
            Step::Item(_) => true,
        });
        Ok(set)
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    /// `None` if a step is there twice.
    fn sorted(mut self) -> Option<Self> {
        self.children.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        self.children.is_sorted_by(|(a, _), (b, _)| a < b).then_some(self)
    }

    fn leaf() -> Self {
        Self { member: true, ..Self::default() }
    }

    fn of(schema: &Schema, id: TypeId, value: &'a Value) -> Result<Self, Verdict> {
        let r#type = schema.get(id);
        match value {
            Value::Null => Ok(Self::leaf()),
            Value::Object(fields) => Self::of_map(schema, r#type.map.as_ref().ok_or(Verdict::Changed)?, fields),
            Value::Array(items) => Self::of_list(schema, r#type.list.as_ref().ok_or(Verdict::Changed)?, items),
            scalar if r#type.scalar.is_some_and(|expected| fits(expected, scalar)) => Ok(Self::leaf()),
            _ => Err(Verdict::Changed),
        }
    }

    fn of_map(schema: &Schema, map: &Map, fields: &'a flatplane_object::Map) -> Result<Self, Verdict> {
        let mut set = Self { member: map.atomic || fields.is_empty(), ..Self::default() };
        for (name, value) in fields {
            let declared = map.declared(name);
            let slot = declared.or(map.rest.as_ref()).ok_or(Verdict::Changed)?;
            let mut below = Self::of(schema, slot.r#type, value)?;
            below.member |= declared.is_none();
            if !map.atomic && !below.is_empty() {
                set.children.push((Step::Field(name), below));
            }
        }
        set.sorted().ok_or(Verdict::Changed)
    }

    fn of_list(schema: &Schema, list: &List, items: &'a [Value]) -> Result<Self, Verdict> {
        let mut set = Self { member: list.merge == ListMerge::Atomic, ..Self::default() };
        for item in items {
            let below = Self { member: true, ..Self::of(schema, list.items, item)? };
            if !set.member {
                set.children.push((Step::to_item(schema, list, item)?, below));
            }
        }
        set.sorted().ok_or(Verdict::Changed)
    }
}

fn fits(expected: Scalar, value: &Value) -> bool {
    match expected {
        Scalar::Any => true,
        Scalar::Boolean => value.is_boolean(),
        Scalar::Integer => value.as_number().and_then(stored::whole_number).is_some(),
        Scalar::Number => value.is_number(),
        Scalar::String | Scalar::Bytes | Scalar::Time => value.is_string(),
        Scalar::Quantity => stored::quantity(value).is_some(),
    }
}
