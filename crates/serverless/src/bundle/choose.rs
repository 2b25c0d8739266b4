//! The Bundles of a function, in the order in which they are laid over each other.

use std::sync::Arc;

use flatplane_api::serverless::{
    bundle::{self, Operator, Requirement, Selector},
    function::BUNDLES,
};
use flatplane_object::{Labels, Object};
use flatplane_plan::Reader;

use super::{Parsed, spec_of};
use crate::Problem;

/// The defaults, then those chosen by selector, each by priority and then by name; then those that it names, in its
/// order. A Bundle counts once, at its first place, so a function cannot move a default.
pub(crate) async fn choose(function: &Object, reader: &dyn Reader) -> Result<Vec<Parsed>, Problem> {
    let broken = |bundle: &Object, why| Problem::new("BundleError", format!("{}: {why}", bundle.id()));
    let (namespace, labels) = (function.namespace().unwrap_or_default(), function.labels());
    let (mut ranked, mut available) = (Vec::new(), Vec::new());
    for bundle in reader.list(&flatplane_object::Selector::all(bundle::kind())).await? {
        let spec = spec_of(&bundle).map_err(|why| broken(&bundle, why))?;
        if !spec.namespaces.is_empty() && !spec.namespaces.iter().any(|allowed| allowed == namespace) {
            continue;
        }
        let is_default = spec.default == Some(true);
        if is_default || spec.selector.is_some_and(|selector| selects(&selector, &labels)) {
            ranked.push(((!is_default, spec.priority.unwrap_or_default()), bundle.clone()));
        }
        available.push(bundle);
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut chosen: Vec<Arc<Object>> = ranked.into_iter().map(|(_, bundle)| bundle).collect();

    let named = function.annotation(BUNDLES).unwrap_or_default().split(',').map(str::trim);
    for name in named.filter(|name| !name.is_empty()) {
        let bundle = available.iter().find(|bundle| bundle.name() == name).ok_or_else(|| {
            let names: Vec<&str> = available.iter().map(|bundle| bundle.name()).collect();
            let message =
                format!("{BUNDLES} names {name:?}, but this namespace has only the Bundles [{}]", names.join(", "));
            Problem::new("UnknownBundle", message)
        })?;
        if !chosen.contains(bundle) {
            chosen.push(bundle.clone());
        }
    }
    chosen.iter().map(|bundle| Parsed::new(bundle).map_err(|why| broken(bundle, why))).collect()
}

/// Whether `selector` chooses what has these `labels`.
pub fn selects(selector: &Selector, labels: &Labels) -> bool {
    let holds = |Requirement { key, operator, values }: &Requirement| match (operator, labels.get(key)) {
        (Operator::In, value) => value.is_some_and(|value| values.contains(value)),
        (Operator::NotIn, value) => value.is_none_or(|value| !values.contains(value)),
        (Operator::Exists, value) => value.is_some(),
        (Operator::DoesNotExist, value) => value.is_none(),
    };
    selector.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().all(holds)
}
