//! An object that patches read or write.

use std::sync::Arc;

use flatplane_object::{
    Object,
    fieldpath::{self, MergeOptions, Path},
};
use serde_json::Value;

use crate::sdk::{self, numbers};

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
