//! A function's Deployment: its runtime's, then its Bundles' patches, then its own overrides.

mod base;

use flatplane_api::serverless::function::Spec;
use flatplane_object::{Object, object};
use flatplane_plan::Reader;
use serde_json::{Value, json};

pub use self::base::variables;
pub(super) use self::base::{PREPARE, SOURCE_KEY, UNPACK};
pub(crate) use self::base::{USER, confinement, literal, literal_env};
use super::{Source, find_runtime, pin, selector, source, withhold_labels};
use crate::{
    Problem, Rights, Settings, Wanted, author,
    bundle::{Patches, locked_out},
    children::{MANAGER, is_owned},
    overlay::{overlay, override_with, without_nulls},
    reach, short_hash,
};

/// On each Pod, the hash of the template that it was made from.
pub(super) const TEMPLATE_HASH: &str = "flatplane.dev/template";
const TEMPLATE: &[&str] = &["spec", "template"];
const CONTAINERS: &[&str] = &["spec", "template", "spec", "containers"];
const INIT_CONTAINERS: &[&str] = &["spec", "template", "spec", "initContainers"];
const IMAGE: &str = "/spec/template/spec/containers/0/image";
/// The server's own time to drain, and some to spare.
const STOPPING_SECONDS: u32 = 10;

pub(super) struct Draft<'a> {
    pub(super) function: &'a Object,
    pub(super) spec: &'a Spec,
    pub(super) port: u64,
    /// Whether something else sets its replicas.
    pub(super) is_scaled: bool,
}

impl Draft<'_> {
    /// The ConfigMap with the source, if there is one, and the Deployment.
    pub(super) async fn finish(
        &self,
        patches: &Patches,
        reader: &dyn Reader,
        settings: &Settings,
        ignored: &mut Vec<Problem>,
    ) -> Result<Vec<Wanted>, Problem> {
        let (name, top) = (self.function.name(), self.overrides());
        // A container that brings an image is a sidecar, and a function of its name would get all that it has.
        let mut named = patches.layers.iter().flat_map(|layer| objects(layer, CONTAINERS));
        if named.any(|container| container.text(&["name"]) == Some(name) && container.get(&["image"]).is_some()) {
            let why = "a Bundle adds a container of that name; in a patch, the function's own has no name";
            return Err(Problem::invalid(format!("the name {name:?} will not do: {why}")));
        }
        let patched = |mut deployment: Object| {
            withhold_labels(&mut deployment, self.function, &patches.locks);
            patches.layers.iter().for_each(|layer| overlay(&mut deployment, &self.with_names(layer.clone(), false)));
            deployment
        };
        // As in Kubeless, an image of the author's own is complete: it has the source and its server.
        let (mut deployment, mut wanted) = (self.bare(), Vec::new());
        let mut trial = patched(deployment.clone());
        override_with(&mut trial, &top, &patches.locks);
        let is_prebuilt = top.as_value().pointer(IMAGE).is_some_and(|own| trial.as_value().pointer(IMAGE) == Some(own));
        if !is_prebuilt {
            let source = Source::new(self.spec).map_err(Problem::invalid)?;
            let runtime = find_runtime(self.spec.runtime.as_deref().unwrap_or_default(), reader).await?;
            let map = self.add_source(&mut deployment, &source, &runtime, &settings.helper_image)?;
            wanted.push(Wanted { key: Some(SOURCE_KEY.to_owned()), ..Wanted::new(map, "spec.function") });
        }

        let mut deployment = patched(deployment);
        let template = |of: &Object| of.get(TEMPLATE).cloned().and_then(Object::from_value).unwrap_or_default();
        let top = if is_prebuilt { without_our_init_containers(top) } else { top };
        let reach = reach::of_pod(&template(&top), &template(&deployment), &[name, UNPACK, PREPARE])
            .or_else(|| reach::of_annotations(&top));
        ignored.extend(locked_out("spec.deployment", override_with(&mut deployment, &top, &patches.locks)));
        self.complete(&mut deployment)?;
        pin(&mut deployment, self.function, "apps/v1", "Deployment")?;
        let live = reader.get(&deployment.id()).await?.filter(|live| is_owned(live, self.function));
        self.follow(&mut deployment, live.as_deref());

        let rights = reach.map_or(Rights::Ours, |why| Rights::AuthorsPod(TEMPLATE, why));
        wanted.push(Wanted { rights, late: true, ..Wanted::new(deployment, "spec.deployment") });
        Ok(wanted)
    }

    /// What the function says of its Deployment, its own annotations included.
    fn overrides(&self) -> Object {
        let annotations = Some(author::passed_on(self.function)).filter(|all| !all.is_empty());
        let metadata = json!({"annotations": annotations});
        let mut top = Object::from_value(without_nulls(&json!(self.spec.deployment))).unwrap_or_default();
        if annotations.is_some() {
            overlay(&mut top, &object! {"metadata": metadata, "spec": {"template": {"metadata": metadata}}});
        }
        if top.get(&["spec", "strategy"]) == Some(&json!({})) {
            top.remove(&["spec", "strategy"]);
        }
        // A pasted Deployment has this one, and Kubernetes would set it back after each apply.
        top.remove(&["metadata", "annotations", "deployment.kubernetes.io/revision"]);
        self.with_names(top, true)
    }

    /// Names the containers that stand for ours: one with no name, and in an `own` override the first.
    fn with_names(&self, mut part: Object, own: bool) -> Object {
        let is_nameless = |container: &Object| container.text(&["name"]).is_none();
        let named = |container: &Object, name: &str| {
            let mut container = container.clone();
            container.set(&["name"], name);
            container.fields_mut().retain(|_, field| field != "");
            container
        };
        let containers = objects(&part, CONTAINERS).into_iter().enumerate().map(|(index, container)| {
            if is_nameless(&container) || (own && index == 0) {
                named(&container, self.function.name())
            } else {
                container
            }
        });
        let inits = objects(&part, INIT_CONTAINERS).into_iter();
        let inits = inits.map(|container| if is_nameless(&container) { named(&container, PREPARE) } else { container });
        set_objects(&mut part, CONTAINERS, containers.collect());
        set_objects(&mut part, INIT_CONTAINERS, inits.collect());
        part
    }

    /// Adds what follows from the rest, and the defaults that an override replaces as a whole.
    fn complete(&self, deployment: &mut Object) -> Result<(), Problem> {
        let (name, timeout) = (self.function.name(), source::timeout(self.spec).map_err(Problem::invalid)?);
        let probe = |period: u32, failures: u32| {
            let check = json!({"path": "/healthz", "port": self.port});
            json!({"httpGet": check, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures})
        };
        let mut containers = objects(deployment, CONTAINERS);
        let own = containers.iter_mut().find(|container| container.text(&["name"]) == Some(name));
        let own = own.ok_or_else(|| Problem::invalid("spec.deployment leaves the function no container"))?;
        let memory =
            own.get(&["resources", "limits", "memory"]).map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
        let mut fixed = variables(self.spec, timeout, self.port);
        fixed.insert("FUNC_MEMORY_LIMIT".to_owned(), memory.unwrap_or_else(|| "0".to_owned()));
        overlay(own, &object! {"env": base::literal_env(&fixed)});
        for (field, probe) in
            [("startupProbe", probe(1, 300)), ("readinessProbe", probe(5, 3)), ("livenessProbe", probe(30, 3))]
        {
            own.fields_mut().entry(field).or_insert(probe);
        }
        // Installing may need the function's variables, such as a package index.
        let mut inherited = object! {"env": own.get(&["env"]), "envFrom": own.get(&["envFrom"])};
        let mut inits = objects(deployment, INIT_CONTAINERS);
        if let Some(prepare) = inits.iter_mut().find(|container| container.text(&["name"]) == Some(PREPARE)) {
            overlay(&mut inherited, prepare);
            *prepare = Object::from_value(without_nulls(inherited.as_value())).unwrap_or_default();
        }
        set_objects(deployment, CONTAINERS, containers);
        set_objects(deployment, INIT_CONTAINERS, inits);

        let apart = json!({"labelSelector": {"matchLabels": selector(name)}, "topologyKey": "kubernetes.io/hostname"});
        let apart =
            json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]});
        let pod = |field: &'static str| ["spec", "template", "spec", field];
        let has_account = ["serviceAccountName", "serviceAccount"].iter().any(|it| deployment.text(&pod(it)).is_some());
        let is_root = deployment.as_value().pointer("/spec/template/spec/securityContext/runAsUser") == Some(&json!(0));
        for (path, default) in [
            (
                &["spec", "strategy"][..],
                json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}}),
            ),
            (&pod("affinity"), json!({"podAntiAffinity": apart})),
            (&pod("terminationGracePeriodSeconds"), json!(timeout.saturating_add(STOPPING_SECONDS))),
            // The namespace's default account may have rights that the author lacks.
            (&pod("automountServiceAccountToken"), json!(has_account)),
            (&["spec", "template", "spec", "securityContext", "runAsNonRoot"], json!(!is_root)),
        ] {
            if deployment.get(path).is_none() {
                deployment.set(path, default);
            }
        }
        Ok(())
    }

    /// Adds what depends on the `live` Deployment, and the template's hash.
    fn follow(&self, deployment: &mut Object, live: Option<&Object>) {
        // A selector cannot change, and one that Kubeless made may have other labels.
        let kept = live.map(|live| live.strings(&["spec", "selector", "matchLabels"])).filter(|it| !it.is_empty());
        let own = selector(self.function.name());
        deployment.set(&["spec", "selector"], json!({"matchLabels": kept.as_ref().unwrap_or(&own)}));
        for (key, value) in own.iter().chain(kept.iter().flatten()) {
            deployment.set(&["spec", "template", "metadata", "labels", key], value.as_str());
        }
        // To let go of the replicas before the autoscaler has taken them would reset them to one.
        if let Some(live) = live.filter(|_| self.is_scaled) {
            let mut entries = live.items(&["metadata", "managedFields"]).iter();
            let is_ours = entries.any(|entry| {
                entry.get("manager").is_some_and(|it| it == MANAGER)
                    && entry.pointer("/fieldsV1/f:spec/f:replicas").is_some()
            });
            deployment
                .set_or_remove(&["spec", "replicas"], live.get(&["spec", "replicas"]).filter(|_| is_ours).cloned());
        }
        let hash = short_hash(deployment.get(TEMPLATE).unwrap_or(&Value::Null));
        deployment.set(&["spec", "template", "metadata", "annotations", TEMPLATE_HASH], hash);
    }
}

fn without_our_init_containers(mut top: Object) -> Object {
    let mut inits = objects(&top, INIT_CONTAINERS);
    inits.retain(|container| !matches!(container.text(&["name"]), Some(UNPACK | PREPARE)));
    top.remove(INIT_CONTAINERS);
    set_objects(&mut top, INIT_CONTAINERS, inits);
    top
}

fn objects(of: &Object, path: &[&str]) -> Vec<Object> {
    of.items(path).iter().cloned().filter_map(Object::from_value).collect()
}

fn set_objects(of: &mut Object, path: &[&str], objects: Vec<Object>) {
    if !objects.is_empty() {
        of.set(path, objects);
    }
}
