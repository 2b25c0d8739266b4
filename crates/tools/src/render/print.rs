//! A render as `crossplane render` prints it: the composite, its children by key, results, and the context.

use flatplane_compose::names::KEY_ANNOTATION;
use flatplane_object::{Map, Object, object, yaml};

use super::{
    Options,
    scene::{Rendered, Scene, merge, stop_the_clock},
};

const API_VERSION: &str = "render.crossplane.io/v1beta1";

/// What a render that did not fail has to show. Every condition has the same time.
pub(crate) struct Output {
    /// Its name, references and status.
    brief_composite: Object,
    /// The same, over all that was given.
    pub(crate) composite: Object,
    /// With their keys, in order.
    pub(crate) children: Vec<(String, Object)>,
    /// The keys of the observed resources that are no longer desired.
    pub(crate) deleted: Vec<String>,
    pub(crate) results: Vec<Object>,
    pub(crate) context: Option<Map>,
}

impl Output {
    pub(super) fn new(scene: &Scene, rendered: Rendered) -> Self {
        let timeless = |mut object| {
            stop_the_clock(&mut object);
            object
        };
        let mut composite = scene.composite.clone();
        merge(composite.fields_mut(), rendered.composite.clone().fields_mut());
        let children = rendered.children.iter();
        let deleted = rendered.deleted.iter().filter_map(|object| object.annotation(KEY_ANNOTATION));
        let results = rendered.events.iter().map(|event| {
            object! {"apiVersion": API_VERSION, "kind": "Result", "severity": event.r#type(), "reason": event.reason, "message": event.message}
        });
        Self {
            composite: timeless(composite),
            children: children.map(|it| (it.key.as_str().to_owned(), timeless((*it.desired).clone()))).collect(),
            deleted: deleted.map(str::to_owned).collect(),
            results: results.collect(),
            brief_composite: timeless(rendered.composite),
            context: rendered.context,
        }
    }

    pub(crate) fn print(&self, options: &Options) -> String {
        let composite = if options.include_full_composite { &self.composite } else { &self.brief_composite };
        let children = self.children.iter().map(|(_, child)| child);
        let results = self.results.iter().filter(|_| options.include_results);
        let context = self.context.as_ref().filter(|_| options.include_context);
        let context = context.map(|fields| object! {"apiVersion": API_VERSION, "kind": "Context", "fields": fields});
        let documents = [composite].into_iter().chain(children).chain(results).chain(&context);
        documents.map(|document| format!("---\n{}", yaml::to_string(document.as_value()))).collect()
    }
}
