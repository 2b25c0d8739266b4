//! What a program gets from `option()`. It is written as JSON once, straight from the request's shared objects.
//!
//! A program can see the order of keys. Maps are sorted. Go's structs keep their own order, unless they go through
//! the pipeline, which sorts them too.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::{Found, Ready, Request, Resource};
use flatplane_kcl::eval::Sight;
use flatplane_object::Object;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{
    input::Input,
    items::BOOKKEEPING,
    release::{Release, Route},
};
use crate::sdk::numbers;

/// The order of the fields of Kubernetes' `ObjectMeta`.
const METADATA_ORDER: &str = "name generateName namespace selfLink uid resourceVersion generation creationTimestamp \
    deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields";

pub(super) struct Data<'a> {
    pub(super) request: &'a Request,
    pub(super) input: &'a Input,
    /// The desired composite, with the observed one's type.
    pub(super) composite: &'a Object,
    pub(super) release: Release,
    pub(super) route: Route,
}

impl<'a> Data<'a> {
    /// The options that the program can see. What it cannot see costs nothing, and cannot make it run again.
    pub(super) fn options(&self, sight: &Sight) -> Result<Vec<(String, String)>, serde_json::Error> {
        let mut options = Vec::new();
        if sight.sees_option("resource_list") {
            options.push(("resource_list".into(), serde_json::to_string(&self.resource_list(sight)?)?));
        }
        if sight.sees_option("params") {
            let null = if self.route == Route::Pipeline { Value::Null } else { json!({}) };
            options.push(("params".into(), serde_json::to_string(&self.params(&null, sight))?));
        }
        let constants = [("items", "[]"), ("PATH", ""), ("env", "{}")].into_iter();
        options.extend(constants.filter(|(name, _)| sight.sees_option(name)).map(|(n, v)| (n.into(), v.into())));
        Ok(options)
    }

    /// `null` is what a param that the user set to null becomes.
    fn params(&self, null: &Value, sight: &Sight) -> Json<'a> {
        let Self { request, release, .. } = *self;
        let own = |value: &'a Value| if value.is_null() { Json::Owned(null.clone()) } else { Json::Shared(value) };
        let mut params: BTreeMap<_, _> = self.input.params().map(|(key, value)| (key.as_str(), own(value))).collect();
        let observed = request.observed.composite.as_ref();
        let context = request.context.iter().flatten().map(|(key, value)| (key.as_str(), Json::Shared(value)));
        let ocds = request.observed.resources.iter().map(|(key, child)| (key.as_str(), self.observed(child)));
        let dcds = request.desired.resources.iter().map(|(key, child)| (key.as_str(), self.desired(child)));
        params.extend([
            ("oxr", observed.map_or(Json::Fields(Vec::new()), |composite| object(&composite.object))),
            ("dxr", object(self.composite)),
            ("ctx", Json::Fields(context.collect())),
            ("ocds", Json::Fields(ocds.collect())),
            ("dcds", Json::Fields(dcds.collect())),
        ]);
        params.extend(release.extra_resources.then(|| ("extraResources", found(&request.extra_resources))));
        params.extend(release.required_resources.then(|| ("requiredResources", found(&request.required_resources))));
        Json::Fields(params.into_iter().filter(|(key, _)| sight.sees_param(key)).collect())
    }

    fn observed(&self, child: &'a Resource) -> Json<'a> {
        let details =
            child.connection_details.0.iter().map(|(key, it)| (key.as_str(), text(BASE64_STANDARD.encode(it))));
        self.fields(vec![("Resource", object(&child.object)), ("ConnectionDetails", Json::Fields(details.collect()))])
    }

    fn desired(&self, child: &'a Resource) -> Json<'a> {
        let ready = match child.ready {
            Ready::Unspecified => "Unspecified",
            Ready::True => "True",
            Ready::False => "False",
        };
        self.fields(vec![("Resource", object(&child.object)), ("Ready", text(ready))])
    }

    /// The whole input as upstream hands it to krm-kcl, with the params in it.
    fn resource_list(&self, sight: &Sight) -> Result<Json<'a>, serde_json::Error> {
        let spec = &self.input.spec;
        let resources = spec.resources.iter().map(|resource| {
            let base = resource.base.iter().map(|base| ("base", object(base)));
            self.fields([("name", text(&*resource.name))].into_iter().chain(base).collect())
        });
        let spec = [
            Some(("source", text(&*spec.source))),
            Some(("config", self.written(&spec.config)?)),
            Some(("credentials", self.written(&spec.credentials)?)),
            (!spec.dependencies.is_empty()).then(|| ("dependencies", text(&*spec.dependencies))),
            Some(("params", self.params(&Value::Null, sight))),
            (!spec.resources.is_empty()).then(|| ("resources", Json::List(resources.collect()))),
            Some(("target", self.written(&self.input.target())?)),
        ];
        let run = self.fields(vec![
            ("kind", text("KCLRun")),
            ("apiVersion", text("krm.kcl.dev/v1alpha1")),
            ("metadata", self.metadata()),
            ("spec", self.fields(spec.into_iter().flatten().collect())),
        ]);
        Ok(self.fields(vec![
            ("apiVersion", text("config.kubernetes.io/v1")),
            ("kind", text("ResourceList")),
            ("items", Json::List(Vec::new())),
            ("functionConfig", run),
        ]))
    }

    fn metadata(&self) -> Json<'a> {
        let mut fields: BTreeMap<_, _> = self.input.metadata().map(|(key, it)| (key.as_str(), it.clone())).collect();
        if self.route == Route::Pipeline
            && let Value::Object(annotations) = fields.entry("annotations").or_insert_with(|| json!({}))
        {
            annotations.extend(BOOKKEEPING.map(|key| (key.to_owned(), "0".into())));
        }
        if self.release.null_creation_time {
            fields.entry("creationTimestamp").or_default();
        }
        let ordered = METADATA_ORDER.split(' ').filter_map(|key| Some((key, Json::Owned(fields.remove(key)?))));
        self.fields(ordered.collect())
    }

    /// One of Go's structs.
    fn fields(&self, mut fields: Vec<(&'a str, Json<'a>)>) -> Json<'a> {
        if self.route == Route::Pipeline {
            fields.sort_by_key(|(name, _)| *name);
        }
        Json::Fields(fields)
    }

    /// One of Go's structs, from ours that has its fields in the same order.
    fn written(&self, value: &impl Serialize) -> Result<Json<'a>, serde_json::Error> {
        match self.route {
            Route::Pipeline => serde_json::to_value(value).map(Json::Owned),
            Route::Direct | Route::Vendored => serde_json::value::to_raw_value(value).map(Json::Written),
        }
    }
}

fn found(found: &Found) -> Json<'_> {
    let items = found.iter().map(|(key, objects)| {
        let items = objects.iter().map(|item| Json::Fields(vec![("Resource", object(item))]));
        (key.as_str(), Json::List(items.collect()))
    });
    Json::Fields(items.collect())
}

fn object(object: &Object) -> Json<'_> {
    Json::Shared(object.as_value())
}

fn text<'a>(text: impl Into<String>) -> Json<'a> {
    Json::Owned(text.into().into())
}

/// JSON that borrows its large parts, and keeps the order of its fields.
enum Json<'a> {
    Shared(&'a Value),
    Owned(Value),
    Written(Box<serde_json::value::RawValue>),
    List(Vec<Self>),
    Fields(Vec<(&'a str, Self)>),
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            // A whole number is an `int` to the program, however it is held here.
            Self::Shared(Value::Number(number)) => numbers::received(number).serialize(serializer),
            Self::Shared(Value::Array(items)) => serializer.collect_seq(items.iter().map(Json::Shared)),
            Self::Shared(Value::Object(fields)) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, Json::Shared(value))))
            }
            Self::Shared(other) => other.serialize(serializer),
            Self::Owned(value) => Json::Shared(value).serialize(serializer),
            Self::Written(text) => text.serialize(serializer),
            Self::List(items) => serializer.collect_seq(items),
            Self::Fields(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, value))),
        }
    }
}
