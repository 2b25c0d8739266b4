//! Lays a function's Bundles over each other, and its overrides over them.

use std::sync::Arc;

use flatplane_chart::{Capabilities, Chart, Release};
use flatplane_engine::Change;
use flatplane_object::{Map, Object, fieldpath::Path};
use flatplane_plan::Reader;
use serde_json::Value;

use super::{Charts, Entry, Layer, Parsed, guard};
use crate::{
    Problem, Wanted,
    function::place,
    overlay::{Lock, overlay, override_with},
};

/// What a function's Bundles make for it.
#[derive(Default)]
pub(crate) struct Stack {
    pub(crate) objects: Vec<Stacked>,
    pub(crate) deployment: Patches,
    pub(crate) service: Patches,
    /// Where locks kept the function's overrides out.
    pub(crate) locked_out: Vec<Problem>,
}

/// An object from one Bundle or several.
pub(crate) struct Stacked {
    pub(crate) wanted: Wanted,
    pub(crate) locks: Vec<Lock>,
    /// By their keys, the function's overrides, each at its place in the object.
    overrides: Vec<(String, Object)>,
}

#[derive(Default)]
pub(crate) struct Patches {
    pub(crate) layers: Vec<Object>,
    pub(crate) locks: Vec<Lock>,
}

/// The problems that `broken` locks are, for an override at `field` of the function.
pub(crate) fn locked_out(field: &str, broken: Vec<&Lock>) -> Vec<Problem> {
    let problem = |Lock { path, bundle }: &Lock| {
        Problem::new("Locked", format!("{field} does not change {path}, which the Bundle {bundle} locks"))
    };
    broken.into_iter().map(problem).collect()
}

impl Stack {
    /// `data` is what templates see. `moved` gets what ends when a chart's tag moves.
    pub(crate) async fn new(
        bundles: Vec<Parsed>,
        function: &Object,
        data: Object,
        (charts, reader): (&Charts, &dyn Reader),
        moved: &mut Vec<(String, Change)>,
    ) -> Result<Self, Problem> {
        let mut pulled = Vec::new();
        for bundle in &bundles {
            for entry in &bundle.resources {
                pulled.push(match entry.spec.chart.as_ref().filter(|_| entry.is_on(function)) {
                    Some(chart) => {
                        Some(charts.get(chart, reader, moved).await.map_err(|why| broken(bundle, &entry.layer, why))?)
                    }
                    None => None,
                });
            }
        }
        // Templates can take seconds, and must not hold up the threads that serve watches and renew the lease.
        let function = function.clone();
        let stacked = tokio::task::spawn_blocking(move || Self::build(&bundles, pulled, &function, &data)).await;
        stacked.unwrap_or_else(|_| Err(Problem::new("BundleError", "rendering the Bundles crashed")))
    }

    fn build(
        bundles: &[Parsed],
        pulled: Vec<Option<Arc<Chart>>>,
        function: &Object,
        data: &Object,
    ) -> Result<Self, Problem> {
        let (mut stack, mut pulled) = (Self::default(), pulled.into_iter());
        for bundle in bundles {
            for (entry, chart) in bundle.resources.iter().zip(&mut pulled).filter(|(entry, _)| entry.is_on(function)) {
                let added = stack.add(bundle, entry, chart.as_deref(), function, data.clone());
                added.map_err(|why| broken(bundle, &entry.layer, why))?;
            }
            for (layer, patches) in [(&bundle.deployment, &mut stack.deployment), (&bundle.service, &mut stack.service)]
            {
                patches.layers.extend(layer.render(data.as_value()).map_err(|why| broken(bundle, layer, why))?);
                patches.locks.extend_from_slice(&layer.locks);
            }
        }
        for Stacked { wanted, locks, overrides } in &mut stack.objects {
            let identity = Object::new(&wanted.object.id());
            for (key, top) in overrides {
                stack
                    .locked_out
                    .extend(locked_out(&format!("spec.{key}"), override_with(&mut wanted.object, top, locks)));
            }
            overlay(&mut wanted.object, &identity);
            wanted.object = place(std::mem::take(&mut wanted.object), function).map_err(Problem::invalid)?;
        }
        Ok(stack)
    }

    fn add(
        &mut self,
        bundle: &Parsed,
        entry: &Entry,
        chart: Option<&Chart>,
        function: &Object,
        mut data: Object,
    ) -> Result<(), String> {
        let (key, value) = (entry.spec.key.as_ref(), entry.value(function));
        data.set(&["value"], value.cloned());
        if let Some(key) = key.filter(|_| value == Some(&Value::Bool(false))) {
            let message = format!("spec.{key} is false, but the Bundle {} always makes it", bundle.name);
            self.locked_out.push(Problem::new("Locked", message));
        }
        let objects = match chart {
            Some(chart) => {
                let broken = entry.values(data.as_value())?.1;
                self.locked_out.extend(locked_out(&format!("spec.{}", key.map_or("", String::as_str)), broken));
                let release = Release { name: function.name(), namespace: function.namespace().unwrap_or_default() };
                guard::render(data.as_value(), |data| {
                    let values = std::mem::take(entry.values(data)?.0.fields_mut());
                    chart.render(&release, &values, &Capabilities::default()).map_err(|error| error.to_string())
                })?
            }
            None => entry.layer.render(data.as_value())?,
        };
        for (index, object) in objects.into_iter().enumerate() {
            let object = place(object, function)?;
            let known = self.objects.iter().position(|known| known.wanted.object.id().same_object(&object.id()));
            if known.is_none() {
                let wanted = Wanted::new(Object::default(), format!("the Bundle {}", bundle.name));
                self.objects.push(Stacked { wanted, locks: Vec::new(), overrides: Vec::new() });
            }
            let place = known.unwrap_or(self.objects.len() - 1);
            let Some(stacked) = self.objects.get_mut(place) else { continue };
            overlay(&mut stacked.wanted.object, &object);
            stacked.wanted.key = key.cloned().or(stacked.wanted.key.take());
            if index == 0 && chart.is_none() {
                stacked.locks.extend_from_slice(&entry.layer.locks);
                stacked.overrides.extend(key.cloned().zip(nested(&entry.into, value)?));
            }
        }
        Ok(())
    }
}

impl Entry {
    fn value<'a>(&self, function: &'a Object) -> Option<&'a Value> {
        function.get(&["spec", self.spec.key.as_ref()?]).filter(|value| !value.is_null())
    }

    fn is_on(&self, function: &Object) -> bool {
        self.spec.key.is_none()
            || self.spec.always == Some(true)
            || self.value(function).is_some_and(|value| *value != Value::Bool(false))
    }

    /// A chart's values for `data`, and the locks that kept part of the key's value out.
    fn values(&self, data: &Value) -> Result<(Object, Vec<&Lock>), String> {
        let mut values = Object::default();
        // Not by `overlay`, which would drop the nulls that remove a chart's defaults.
        self.layer.render(data)?.iter_mut().for_each(|document| values.fields_mut().append(document.fields_mut()));
        let top = nested(&self.into, data.get("value"))?.unwrap_or_default();
        let broken = override_with(&mut values, &top, &self.layer.locks);
        Ok((values, broken))
    }
}

impl Layer {
    fn render(&self, data: &Value) -> Result<Vec<Object>, String> {
        let Some(template) = &self.template else { return Ok(Vec::new()) };
        guard::render(data, |data| template.render(data).map_err(|error| error.to_string()))
    }
}

/// An object with `value` at `path`, unless the value only switches its resource on.
fn nested(path: &Path, value: Option<&Value>) -> Result<Option<Object>, String> {
    let Some(value) = value.filter(|value| !value.is_boolean() && !value.is_null()) else { return Ok(None) };
    let mut fields = Map::new();
    path.set(&mut fields, value.clone()).map_err(|error| error.to_string())?;
    Ok(Some(fields.into()))
}

fn broken(bundle: &Parsed, layer: &Layer, why: String) -> Problem {
    Problem::new("BundleError", format!("Bundle {}, {}: {why}", bundle.name, layer.field))
}
