//! An object that patches read or write, and the limit on how much they write.

use std::sync::Arc;

use flatplane_object::{
    Object,
    fieldpath::{self, MergeOptions, Path, Segment},
};
use serde_json::Value;

use crate::sdk::{self, numbers};

/// How much one run may write. A patch set, a wildcard and an index each multiply what a short input asks for.
const BUDGET: usize = 128 << 20;

/// What even an object with one field takes: a node of a B-tree.
const OBJECT_SIZE: usize = 640;

/// An object, and what Go would know about it.
#[derive(Clone)]
pub(super) struct Document {
    object: Arc<Object>,
    /// Until a patch has written to it, every number in it counts as a float, however it is held. Upstream takes the
    /// whole object through JSON after each patch, and from then on its whole numbers are integers.
    has_integers: bool,
    /// It is a Secret, or has taken a value from one.
    pub(super) secret: bool,
}

/// The bytes that a run has written.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Document {
    /// An object from the request.
    pub(super) fn received(object: Arc<Object>) -> Self {
        Self { secret: sdk::is_secret(&object), has_integers: false, object }
    }

    /// A template's base.
    pub(super) fn from_base(base: Value) -> Result<Self, &'static str> {
        let object = Object::from_value(base).ok_or("it is not an object")?;
        let document = Self { has_integers: true, ..Self::received(object.into()) };
        document.check_kind().map(|()| document)
    }

    pub(super) fn object(&self) -> &Object {
        &self.object
    }

    pub(super) fn object_mut(&mut self) -> &mut Object {
        Arc::make_mut(&mut self.object)
    }

    pub(super) fn into_object(self) -> Arc<Object> {
        self.object
    }

    /// A copy of the value at `path`.
    pub(super) fn read(&self, path: &Path) -> Result<Value, fieldpath::Error> {
        let mut value = path.get(self.object.as_value())?.clone();
        if !self.has_integers {
            numbers::to_doubles(&mut value);
        }
        Ok(value)
    }

    /// Rounds the request's integers as the wire would have, before a patch adds exact ones of its own.
    pub(super) fn begin_patch(&mut self) {
        if !self.has_integers {
            self.object_mut().fields_mut().values_mut().for_each(numbers::to_doubles);
        }
    }

    /// Writes `value` at `path`, between [`Self::begin_patch`] and [`Self::finish_patch`].
    pub(super) fn write(
        &mut self,
        path: &Path,
        mut value: Value,
        merge: Option<MergeOptions>,
    ) -> Result<(), fieldpath::Error> {
        if let Some(options) = merge {
            match self.read(path) {
                Ok(existing) => value = options.merge(existing, value)?,
                Err(fieldpath::Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        numbers::to_integers(&mut value);
        path.set(self.object_mut().fields_mut(), value)
    }

    pub(super) fn finish_patch(&mut self) -> Result<(), &'static str> {
        if !self.has_integers {
            self.object_mut().fields_mut().values_mut().for_each(numbers::to_integers);
            self.has_integers = true;
        }
        self.check_kind()
    }

    /// Upstream goes on to print the whole object, which may be a Secret.
    fn check_kind(&self) -> Result<(), &'static str> {
        match sdk::group_version_kind(&self.object) {
            (_, _, "") => Err("Object 'Kind' is missing, or its apiVersion is malformed"),
            _ => Ok(()),
        }
    }
}

impl Budget {
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > BUDGET { Err(format!("the patches write more than {} MiB in all", BUDGET >> 20)) } else { Ok(()) }
    }

    /// Pays for `value`, and for the objects and padded lists that `path` may make on the way.
    pub(super) fn spend_on_write(&mut self, path: &Path, value: &Value) -> Result<(), String> {
        let way = path.segments().iter().map(|segment| match segment {
            Segment::Field(name) => OBJECT_SIZE + name.len(),
            Segment::Index(index) => size_of::<Value>() * (index.min(&fieldpath::MAX_INDEX) + 1),
        });
        self.spend(way.sum::<usize>() + size(value))
    }
}

/// About how many bytes of memory it takes.
pub(super) fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => {
                fields.iter().fold(OBJECT_SIZE, |sum, (key, value)| sum + size_of::<String>() + key.len() + size(value))
            }
            _ => 0,
        }
}
