//! The built-in function-kcl: its programs, and where they come from.

mod programs;
mod sources;

use flatplane_object::Id;
use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const PACKAGE: &str = "xpkg.crossplane.io/crossplane-contrib/function-kcl:v0.12.2";

/// A step for the Function `kcl`, with this `spec`.
pub(crate) fn kcl(spec: Value) -> Value {
    step("program", "kcl", json!({"apiVersion": "krm.kcl.dev/v1alpha1", "kind": "KCLInput", "spec": spec}))
}

/// A program whose one child is a ready ConfigMap, named as the composite, with the `value` of this expression.
pub(crate) fn showing(imports: &str, value: &str) -> String {
    format!(
        r#"{imports}
items = [{{
    apiVersion = "v1"
    kind = "ConfigMap"
    metadata.name = option("params").oxr.metadata.name
    metadata.annotations = {{"krm.kcl.dev/ready" = "True"}}
    data.value = str({value})
}}]
"#
    )
}

impl World {
    fn with_kcl(self) -> Self {
        self.function("kcl", PACKAGE, json!({}));
        self.define("App", "Namespaced");
        self
    }

    /// Applies an `App` and a Composition for it alone, both called `name`.
    #[track_caller]
    fn run(&self, name: &str, step: Value) -> Id {
        let composition = self.apply(&self.composition(name, "App", [step]));
        self.composite(&self.id("App", name), json!({"crossplane": {"compositionRef": {"name": composition.name()}}}))
    }

    /// Waits until the child of [`showing`] has this value.
    #[track_caller]
    fn shows(&self, app: &Id, value: &str) {
        self.wait_for(&self.map(&app.name), "/data/value", value);
        self.ready(app);
    }
}
