//! Fetches the objects and schemas that a step requires.

use std::sync::Arc;

use flatplane_api::composition;
use flatplane_function::{Match, Request, Requirements, ResourceSelector};
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};

/// What a Composition requires for a step, before its function has asked for anything.
pub(crate) fn declared(step: &composition::Step) -> Requirements {
    let mut requirements = Requirements::default();
    for wanted in step.requirements.iter().flat_map(|all| &all.required_resources) {
        let selector = ResourceSelector {
            kind: Kind::new(&wanted.api_version, &wanted.kind),
            namespace: wanted.namespace.clone(),
            matching: wanted.name.clone().map_or_else(|| Match::Labels(wanted.match_labels.clone()), Match::Name),
        };
        requirements.resources.insert(wanted.requirement_name.clone(), selector);
    }
    for wanted in step.requirements.iter().flat_map(|all| &all.required_schemas) {
        requirements.schemas.insert(wanted.requirement_name.clone(), Kind::new(&wanted.api_version, &wanted.kind));
    }
    requirements
}

/// Adds the answers to `requirements` to `request`.
pub(crate) async fn meet(
    requirements: &Requirements,
    request: &mut Request,
    reader: &dyn Reader,
) -> Result<(), String> {
    let lists = [
        (&requirements.resources, &mut request.required_resources),
        (&requirements.extra_resources, &mut request.extra_resources),
    ];
    for (selectors, answers) in lists {
        for (name, selector) in selectors {
            let found = fetch(selector, reader).await;
            answers.insert(
                name.clone(),
                found.map_err(|error| format!("cannot fetch required resources {name:?}: {error}"))?,
            );
        }
    }
    for (name, kind) in &requirements.schemas {
        let schema =
            reader.openapi(kind).await.map_err(|error| format!("cannot fetch required schema {name:?}: {error}"))?;
        request.required_schemas.insert(name.clone(), schema);
    }
    Ok(())
}

async fn fetch(selector: &ResourceSelector, reader: &dyn Reader) -> Result<Vec<Arc<Object>>, ReadError> {
    let namespace = selector.namespace.clone().filter(|namespace| !namespace.is_empty());
    match &selector.matching {
        Match::Name(name) => {
            Ok(Vec::from_iter(reader.get(&selector.kind.in_namespace(namespace.as_deref(), name)).await?))
        }
        Match::Labels(labels) => {
            reader.list(&Selector { kind: selector.kind.clone(), namespace, labels: labels.clone() }).await
        }
    }
}
