use std::sync::Arc;

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Selector, yaml};
use flatplane_plan::ReadError;
use serde_json::Value;

use super::*;
use crate::{Charts, setup::shipped};

struct Objects(Vec<Arc<Object>>);

#[async_trait]
impl Reader for Objects {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(self.0.iter().find(|object| object.id() == *id).cloned())
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        let mut found: Vec<_> = self.0.iter().filter(|object| object.kind() == selector.kind).cloned().collect();
        flatplane_plan::sort_listed(&mut found);
        Ok(found)
    }

    async fn is_namespaced(&self, _: &Kind) -> Result<Option<bool>, ReadError> {
        Ok(None)
    }

    async fn openapi(&self, _: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(None)
    }
}

/// The cases say what their fields mean.
#[tokio::test]
async fn functions_expand_as_the_cases_say() {
    let client = flatplane_oci::Client::new(flatplane_oci::Policy::default(), "unused");
    let settings = Settings { helper_image: "helper".to_owned(), charts: Charts::new(client, None) };
    for (title, case) in yaml::parse(include_str!("cases.yaml")).unwrap().as_object().unwrap() {
        let mut function = object! {
            "apiVersion": "kubeless.io/v1beta1", "kind": "Function",
            "metadata": {"name": "f", "namespace": "ns", "uid": "u"},
            "spec": {"runtime": "python3.8", "handler": "m.h", "function": "code"},
        };
        crate::overlay::overlay(&mut function, &object! {"metadata": case["metadata"], "spec": case["spec"]});
        let bundles = case["bundles"].as_object().into_iter().flatten().map(|(name, spec)| {
            object! {"apiVersion": "flatplane.dev/v1alpha1", "kind": "Bundle", "metadata": {"name": name}, "spec": spec}
        });
        let others = case["objects"].as_array().into_iter().flatten().cloned().filter_map(Object::from_value);
        let reader = Objects(shipped().unwrap().into_iter().chain(bundles).chain(others).map(Arc::new).collect());

        let (wanted, problems) = match expand(&function, &reader, &settings, &mut Vec::new()).await {
            Ok(expansion) => (expansion.wanted, expansion.ignored),
            Err(problem) => (Vec::new(), vec![problem]),
        };
        let said: Vec<String> = problems.iter().map(|it| format!("{}: {}", it.reason, it.message)).collect();
        let expected = case["says"].as_array().cloned().unwrap_or_default();
        assert_eq!(said.len(), expected.len(), "{title}: {said:?}");
        for (said, part) in said.iter().zip(&expected) {
            assert!(said.contains(part.as_str().unwrap()), "{title}: {said}");
        }
        for (place, expected) in case["has"].as_object().into_iter().flatten() {
            let (kind, pointer) = place.split_once(' ').unwrap();
            let pointer = pointer.replace("POD", "/spec/template/spec");
            let found =
                wanted.iter().find(|it| it.object.kind().name() == kind).and_then(|it| match pointer.split_once('$') {
                    _ if pointer == "rights" => Some(match &it.rights {
                        Rights::Ours => "ours".into(),
                        Rights::Author(why) | Rights::AuthorsPod(_, why) => why.as_str().into(),
                    }),
                    Some((list, name)) => {
                        let mut variables = it.object.as_value().pointer(list)?.as_array()?.iter();
                        variables.find(|variable| variable["name"] == name).map(|variable| variable["value"].clone())
                    }
                    None => it.object.as_value().pointer(&pointer).cloned(),
                });
            assert_eq!(&found.unwrap_or(Value::Null), expected, "{title}: {place}");
        }
    }
}
