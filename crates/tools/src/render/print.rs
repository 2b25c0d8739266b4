//! A render as `crossplane render` prints it: the composite, its children by key, results, and the context.

use flatplane_object::{Object, object, yaml};

use super::{
    Options,
    scene::{Rendered, Scene, merge, stop_the_clock},
};

const API_VERSION: &str = "render.crossplane.io/v1beta1";

pub(super) fn print(scene: &Scene, mut rendered: Rendered, options: &Options) -> String {
    let mut composite = if options.include_full_composite { scene.composite.clone() } else { Object::default() };
    merge(composite.fields_mut(), rendered.composite.fields_mut());
    let children = rendered.children.iter().map(|child| (*child.desired).clone());
    let results = rendered.events.iter().filter(|_| options.include_results).map(|event| {
        object! {"apiVersion": API_VERSION, "kind": "Result", "severity": event.r#type(), "reason": event.reason, "message": event.message}
    });
    let context = rendered.context.iter().filter(|_| options.include_context);
    let context = context.map(|fields| object! {"apiVersion": API_VERSION, "kind": "Context", "fields": fields});

    let documents = [composite].into_iter().chain(children).chain(results).chain(context);
    let texts = documents.map(|mut document| {
        stop_the_clock(&mut document);
        format!("---\n{}", yaml::to_string(document.as_value()))
    });
    texts.collect()
}
