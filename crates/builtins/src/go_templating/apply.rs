//! Makes the response from the rendered documents: children, the composite's status, and the meta kinds.

use std::sync::Arc;

use flatplane_function::{Found, Ready, Request, Requirements, Resource, Response};
use flatplane_object::{Map, Object, gofmt::quote};
use serde_json::{Value, json};

use super::{
    EXTRA_RESOURCES, explain,
    manifests::{self, Manifest, NAME},
    meta,
    release::Release,
};
use crate::sdk::rendered::{details, merge, readiness};

const READY: &str = "gotemplating.fn.crossplane.io/ready";
const META_API_VERSION: &str = "meta.gotemplating.fn.crossplane.io/v1alpha1";

pub(super) fn apply(
    manifests: Vec<Manifest>,
    request: &Request,
    response: &mut Response,
    release: Release,
) -> Result<(), String> {
    // The SDK does not read the composite's readiness, so an earlier step's verdict is lost.
    let composite = Resource { ready: Ready::Unspecified, ..response.desired.composite.take().unwrap_or_default() };
    let mut output = Output { request, response, release, composite, requirements: Requirements::default() };
    for Manifest { object, line } in manifests {
        output.add(object).map_err(|problem| problem + &explain::in_document(line))?;
    }
    if release.required_resources {
        output.share(&request.extra_resources);
        output.share(&request.required_resources);
    }
    let Output { composite, requirements, .. } = output;
    response.desired.composite = Some(composite);
    response.requirements = (requirements != Requirements::default()).then_some(requirements);
    Ok(())
}

struct Output<'a> {
    request: &'a Request,
    response: &'a mut Response,
    release: Release,
    composite: Resource,
    requirements: Requirements,
}

impl Output<'_> {
    fn add(&mut self, mut object: Object) -> Result<(), String> {
        let kind = object.kind();
        let is_meta = kind.api_version() == META_API_VERSION;
        let has_annotations = manifests::annotation_problem(&object).is_none();
        let mut take = |key| {
            let value = has_annotations.then(|| object.remove(&["metadata", "annotations", key]))??;
            value.as_str().map(str::to_owned)
        };
        let (name, ready) = (take(NAME), take(READY));
        let is_own_kind = self.request.observed.composite.as_ref().is_some_and(|own| own.object.kind() == kind);

        if is_own_kind && (name.is_none() || !self.release.same_kind_children) {
            if let Some(name) = name {
                self.warn(format!(
                    "{} is of the composite's own kind, so it only sets the composite's status; \
                     v0.8.0 and later make it a child",
                    quote(name)
                ));
            }
            if let Some(ready) = ready.filter(|_| self.release.composite_readiness) {
                self.composite.ready = readiness(READY, &ready)?;
            }
            return self.merge_status(object);
        }
        if is_meta {
            return self.meta(object);
        }
        let ready = ready.as_deref().map_or(Ok(Ready::Unspecified), |ready| readiness(READY, ready))?;
        let name = name.ok_or_else(|| {
            let cause = manifests::annotation_problem(&object).map(|cause| format!(": {cause}")).unwrap_or_default();
            format!("{} template is missing required {} annotation{cause}", quote(kind.name()), quote(NAME))
        })?;
        self.response.desired.resources.insert(name.as_str().into(), Resource { ready, ..object.into() });
        Ok(())
    }

    fn merge_status(&mut self, mut document: Object) -> Result<(), String> {
        let composite = Arc::make_mut(&mut self.composite.object);
        let (old, new) = (composite.remove(&["status"]), document.remove(&["status"]));
        for (status, whose) in [(&old, "desired"), (&new, "templated")] {
            if status.as_ref().is_some_and(|status| !status.is_object() && !status.is_null()) {
                return Err(format!("cannot get {whose} composite status: it is not a map"));
            }
        }
        if old.is_some() || new.is_some() || !self.release.keeps_status_absent {
            let or_empty = |status: Option<Value>| status.unwrap_or_else(|| Map::new().into());
            composite.set(&["status"], merge(or_empty(old), or_empty(new))?);
        }
        Ok(())
    }

    fn meta(&mut self, mut object: Object) -> Result<(), String> {
        let kind = object.kind();
        let invalid = || format!("invalid kind {} for apiVersion {}", quote(kind.name()), quote(META_API_VERSION));
        if let Some(too_new) = self.release.lacks_meta_kind(kind.name()) {
            return Err(format!("{}: {too_new}", invalid()));
        }
        match kind.name() {
            "CompositeConnectionDetails" => self.composite.connection_details.0.extend(details(&object)),
            "ClaimConditions" => meta::conditions(&object, &mut self.response.conditions)?,
            "ExtraResources" => {
                let warnings = meta::requirements(&object, &mut self.requirements, self.release)?;
                warnings.into_iter().for_each(|warning| self.warn(warning));
            }
            "Context" => match object.remove(&["data"]) {
                Some(Value::Null) => {}
                Some(Value::Object(data)) => {
                    for (key, value) in data {
                        // A null replaces what was there.
                        let earlier = self.take_context(&key).filter(|_| !value.is_null());
                        self.set_context(key, merge(earlier.unwrap_or_default(), value)?);
                    }
                }
                Some(_) => return Err("cannot get Contexts from input: data is not a map".into()),
                None => return Err("cannot get Contexts from input: data: no such field".into()),
            },
            _ => {
                return Err(format!(
                    "{} - must be one of CompositeConnectionDetails, ClaimConditions, Context or ExtraResources",
                    invalid()
                ));
            }
        }
        Ok(())
    }

    /// Copies the answers to requirements into the context, for later steps.
    fn share(&mut self, found: &Found) {
        if found.is_empty() {
            return;
        }
        let mut shared = match self.take_context(EXTRA_RESOURCES) {
            Some(Value::Object(shared)) => shared,
            _ => Map::new(),
        };
        for (key, objects) in found {
            let items: Vec<_> = objects.iter().map(|object| json!({"resource": object})).collect();
            shared.insert(key.clone(), if items.is_empty() { json!({}) } else { json!({"items": items}) });
        }
        self.set_context(EXTRA_RESOURCES.into(), shared.into());
    }

    /// What a new value for this key of the context is merged into.
    ///
    /// Upstream merges into the request's context and writes to the response's. They are one object unless the
    /// request's is empty, and then a second write to a key replaces the first.
    fn take_context(&mut self, key: &str) -> Option<Value> {
        self.request.context.as_ref().filter(|context| !context.is_empty())?;
        self.response.context.as_mut()?.remove(key)
    }

    fn set_context(&mut self, key: String, value: Value) {
        self.response.context.get_or_insert_default().insert(key, value);
    }

    fn warn(&mut self, message: String) {
        super::warn(self.response, self.release, &message);
    }
}
