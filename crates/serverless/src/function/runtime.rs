//! Finds the Runtime that a function names.

use std::borrow::Borrow;

use flatplane_api::serverless::runtime::{self, Runtime, Spec};
use flatplane_object::{Object, Selector};
use flatplane_plan::Reader;
use glob::Pattern;

use crate::Problem;

/// The Runtime of this name, or else the one with the longest alias that matches it.
pub async fn find_runtime(name: &str, reader: &dyn Reader) -> Result<Spec, Problem> {
    choose_runtime(name, &reader.list(&Selector::all(runtime::kind())).await?)
}

/// The same, among `all`.
pub fn choose_runtime(name: &str, all: &[impl Borrow<Object>]) -> Result<Spec, Problem> {
    let all: Vec<&Object> = all.iter().map(Borrow::borrow).collect();
    let aliases = |runtime: &Object| -> Vec<String> {
        runtime.items(&["spec", "aliases"]).iter().filter_map(|alias| Some(alias.as_str()?.to_owned())).collect()
    };
    let fit = |runtime: &Object| {
        let matching = aliases(runtime).into_iter().filter(|it| Pattern::new(it).is_ok_and(|it| it.matches(name)));
        if runtime.name() == name { Some(usize::MAX) } else { matching.map(|alias| alias.len()).max() }
    };
    let best = all.iter().rev().filter_map(|runtime| Some((fit(runtime)?, runtime))).max_by_key(|(fit, _)| *fit);
    let Some((_, found)) = best else {
        let names: Vec<String> =
            all.iter().flat_map(|it| [it.name().to_owned()].into_iter().chain(aliases(it))).collect();
        let message = format!("spec.runtime is {name:?}, but the Runtimes are [{}]", names.join(", "));
        return Err(Problem::new("UnknownRuntime", message));
    };
    let decoded = found.decode::<Runtime>().map(|runtime| runtime.spec);
    decoded.map_err(|error| Problem::new("UnknownRuntime", format!("{}: {error}", found.id())))
}
