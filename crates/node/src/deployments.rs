//! The controller that gives each package's Deployment its process, and reports on it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::package::{PACKAGE_LABEL, PackageKind};
use flatplane_container::{HOST_NAME, Spec};
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_oci::{Access, Reference};
use flatplane_plan::{Deadline, Event, Plan, Reader};
use flatplane_xpkg::{names::hash_in, pull_secrets};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    environment::{self, expand},
    machine::Machine,
    pod::{Pod, Recipe, State},
    sources::{Sources, Store},
    status,
    template::{Named, Template},
    token::{self, Account},
    volumes::Volumes,
};

const MAX_HOSTNAME: usize = 63;

pub(crate) struct Deployments {
    machine: Arc<Machine>,
    slots: Mutex<HashMap<Id, Slot>>,
}

/// What is kept for one Deployment.
#[derive(Default)]
struct Slot {
    turn: Arc<tokio::sync::Mutex<()>>,
    current: Option<Instance>,
}

/// What a Pod would be: it lasts until something in `identity` changes.
struct Instance {
    identity: Value,
    volumes: Arc<Volumes>,
    /// `None` until all that it refers to exists.
    pod: Option<Pod>,
}

#[async_trait]
impl Controller for Deployments {
    fn name(&self) -> &str {
        "node/deployment.apps"
    }

    fn kind(&self) -> Kind {
        Kind::new("apps/v1", "Deployment")
    }

    async fn reconcile(&self, run: &Run, deployment: Arc<Object>) -> Result<(), Failure> {
        let Some(revision) = revision(run, &deployment).await?.filter(|_| !deployment.is_deleting()) else {
            self.forget(run.engine(), &deployment.id());
            return Ok(());
        };
        let mut plan = Plan::default();
        let state = match deployment.get(&["spec", "replicas"]).and_then(Value::as_u64).unwrap_or(1) {
            0 => {
                self.forget(run.engine(), &deployment.id());
                None
            }
            replicas => {
                let template = Template::of(&deployment).map_err(Failure::Error)?;
                let ignored =
                    [template.ignored(), Vec::from_iter((replicas > 1).then_some("replicas above 1"))].concat();
                if !ignored.is_empty() {
                    let message = format!("`flatplane up` runs this without regard to: {}", ignored.join(", "));
                    plan.events.push(Event::warning("NotHonoured", message));
                }
                Some(self.keep(run, &deployment, &revision, &template, &mut plan).await?)
            }
        };
        plan.stage(status::update(&deployment, state.as_ref(), &run.now()));
        execute(run, &plan).await.map(drop)
    }

    fn forget(&self, _: &Engine, deployment: &Id) {
        let mut slots = self.slots.lock();
        slots.entry(deployment.clone()).and_modify(|slot| slot.current = None);
        // A process that is still ending keeps its turn from one of the same name.
        slots.retain(|_, slot| slot.current.is_some() || Arc::strong_count(&slot.turn) > 1);
    }
}

/// The revision that controls it, if that exists.
async fn revision(run: &Run, deployment: &Object) -> Result<Option<Arc<Object>>, Failure> {
    let Some(owner) = deployment.controller() else { return Ok(None) };
    let given = Kind::new(&owner.api_version, &owner.kind);
    let kinds = [PackageKind::Function, PackageKind::Provider].map(PackageKind::revision_kind);
    let Some(kind) = kinds.iter().find(|kind| kind.same_type(&given)) else { return Ok(None) };
    Ok(run.get(&kind.named(&owner.name)).await?.filter(|revision| revision.uid() == owner.uid))
}

/// Invariant: a revision runs the image that was verified and that it is named for, wherever its tag has moved.
///
/// A revision that was made by hand follows its tag, as does an image that a runtime config chose.
fn pin(revision: &Object, image: &Reference) -> Option<String> {
    let package = revision.label(PACKAGE_LABEL)?;
    let is_the_packages = |owner: &Value| owner.get("name") == Some(&package.into());
    let is_made_for_it = revision.items(&["metadata", "ownerReferences"]).iter().any(is_the_packages);
    // Parsed, since a Deployment spells Docker Hub differently.
    let names_it = |path: &[&str]| revision.text(path).and_then(|text| text.parse().ok()).as_ref() == Some(image);
    let is_its_tag = image.digest.is_none() && (names_it(&["status", "resolvedImage"]) || names_it(&["spec", "image"]));
    hash_in(revision.name(), package).filter(|_| is_made_for_it && is_its_tag).map(str::to_owned)
}

impl Deployments {
    pub(crate) fn new(machine: Arc<Machine>) -> Self {
        Self { machine, slots: Mutex::default() }
    }

    async fn keep(
        &self,
        run: &Run,
        deployment: &Object,
        revision: &Object,
        template: &Template,
        plan: &mut Plan,
    ) -> Result<State, Failure> {
        let id = deployment.id();
        let account =
            Kind::new("v1", "ServiceAccount").in_namespace(deployment.namespace(), template.service_account());
        let account = run.get(&account).await?;
        // A token ends with its account, even if another takes that name.
        let identity =
            json!([deployment.uid(), deployment.get(&["spec", "template"]), account.as_deref().map(Object::uid)]);
        let volumes =
            self.volumes(&id, identity).map_err(|error| Failure::Error(format!("cannot keep volumes: {error}")))?;
        let recipe = match &account {
            Some(account) => self.recipe(run, deployment, revision, template, account, &volumes).await,
            None => Err(format!("there is no ServiceAccount {:?}", template.service_account())),
        };

        let mut slots = self.slots.lock();
        let Some(Slot { turn, current: Some(instance) }) = slots.get_mut(&id) else { return Err(Failure::Conflict) };
        let pod = match (&mut instance.pod, recipe) {
            (Some(pod), Ok(recipe)) => {
                pod.update(recipe);
                pod
            }
            (none @ None, Ok(recipe)) => none.insert(Pod::start(&self.machine, id, turn.clone(), volumes, recipe)),
            (pod, Err(why)) => {
                plan.events.push(Event::warning("Failed", &why));
                plan.deadline = Some(Deadline::Backoff);
                // As in a cluster, a process goes on with what it has when a Secret is deleted.
                let Some(pod) = pod else { return Ok(State::Failing(why)) };
                pod
            }
        };
        let (state, change) = pod.state();
        run.wake_on("its process", &change);
        Ok(state)
    }

    /// The volumes of the instance with this identity. One with another is stopped.
    fn volumes(&self, id: &Id, identity: Value) -> std::io::Result<Arc<Volumes>> {
        let mut slots = self.slots.lock();
        let current = &mut slots.entry(id.clone()).or_default().current;
        if let Some(instance) = current.as_ref().filter(|instance| instance.identity == identity) {
            return Ok(instance.volumes.clone());
        }
        let volumes = Arc::new(Volumes::new(&self.machine.settings.credentials)?);
        *current = Some(Instance { identity, volumes: volumes.clone(), pod: None });
        Ok(volumes)
    }

    async fn recipe(
        &self,
        run: &Run,
        deployment: &Object,
        revision: &Object,
        template: &Template,
        account: &Object,
        volumes: &Volumes,
    ) -> Result<Recipe, String> {
        let (pod, container) = (&template.spec, template.container()?);
        let namespace = deployment.namespace().unwrap_or_default();
        let mut sources = Sources::new(run, namespace);
        let port = self.machine.settings.api_port.to_string();
        let given = [("HOST", HOST_NAME), ("PORT", &port), ("PORT_HTTPS", &port)]
            .map(|(name, value)| (format!("KUBERNETES_SERVICE_{name}"), value.to_owned()));
        let env = environment::resolve(deployment, template, container, given.into(), &mut sources).await?;
        let mut mounts = volumes.fill(template, container, &env, &mut sources).await?;

        let automount = account.get(&["automountServiceAccountToken"]).and_then(Value::as_bool);
        let mut token = None;
        if pod.automount_service_account_token.or(automount).unwrap_or(true) {
            let published = Named { name: "kube-root-ca.crt".to_owned(), ..Named::default() };
            let authority = sources.read(Store::ConfigMap, &published).await?.remove("ca.crt").unwrap_or_default();
            let authority = String::from_utf8_lossy(&authority).into_owned();
            token = Some(Account { namespace: namespace.to_owned(), name: account.name().to_owned(), authority });
            mounts.push(token::mount(volumes));
        }

        let mut logins: Vec<&str> = pod.image_pull_secrets.iter().map(|secret| secret.name.as_str()).collect();
        if logins.is_empty() {
            logins
                .extend(account.items(&["imagePullSecrets"]).iter().filter_map(|secret| secret.get("name")?.as_str()));
        }
        let logins = pull_secrets::logins(run, namespace, &logins).await.map_err(|error| error.to_string())?;
        let reference = container.image.parse::<Reference>().map_err(|error| error.to_string())?;
        let expanded = |words: &[String]| words.iter().map(|word| expand(word, &env)).collect();
        let (own, shared) = (&container.security_context, &pod.security_context);
        let spec = Spec {
            name: deployment.name().to_owned(),
            hostname: deployment.name().chars().take(MAX_HOSTNAME).collect(),
            image: container.image.clone(),
            pull: container.image_pull_policy,
            pin: pin(revision, &reference),
            access: Access { keychain: logins.for_image(&reference), ..Access::default() },
            command: expanded(&container.command),
            args: expanded(&container.args),
            working_dir: container.working_dir.clone(),
            user: own.run_as_user.or(shared.run_as_user),
            group: own.run_as_group.or(shared.run_as_group),
            read_only_root: own.read_only_root_filesystem,
            ports: container.ports.iter().map(|port| port.container_port).collect(),
            mounts,
            env,
        };
        Ok(Recipe {
            spec,
            labels: template.metadata.labels.clone(),
            ports: container.ports.clone(),
            account: token,
            grace: Duration::from_secs(pod.termination_grace_period_seconds),
            secrets: sources.secrets,
        })
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn only_a_revisions_own_tag_is_pinned() {
        let pinned = |name: &str, owner: &str, image: &str| {
            let revision = object! {
                "metadata": {"name": name, "labels": {PACKAGE_LABEL: "app"}, "ownerReferences": [{"name": owner}]},
                "spec": {"image": "r.test/acme/app:v1"},
                "status": {"resolvedImage": "docker.io/acme/app:v1"},
            };
            pin(&revision, &image.parse().unwrap())
        };
        let (name, image) = ("app-0123456789ab", "index.docker.io/acme/app:v1");
        assert_eq!(pinned(name, "app", image).as_deref(), Some("0123456789ab"));
        assert_eq!(pinned(name, "app", "r.test/acme/debug:v1"), None);
        assert_eq!(pinned(name, "other", image), None);
        assert_eq!(pinned("app-made-by-hand", "app", image), None);
    }
}
