//! The CRDs, the Lock, the default runtime config and activation policy, and the packages that the flags name.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_api::{activation, lock, package::PackageKind, runtime_config};
use flatplane_controllers::{crd, status::execute};
use flatplane_engine::Engine;
use flatplane_object::{Object, Selector, object};
use flatplane_plan::{Action, Plan, ReadError, Reader, Write};
use flatplane_xpkg::names::{dns_label, source_and_version};

/// What is installed at start.
#[derive(Debug)]
pub struct Defaults {
    /// The references of packages.
    pub packages: Vec<(PackageKind, String)>,
    /// What the default activation policy holds.
    pub activations: Activations,
}

/// What the activation policy `default` is made with, where it is missing. One that exists is never changed.
#[derive(Clone, Debug)]
pub enum Activations {
    /// These. With none, no policy is made.
    Given(Vec<String>),
    /// Everything, unless the cluster has been set up before: then the policy is missing because somebody wants it so.
    AllInNewCluster,
}

impl Defaults {
    /// Installs what is missing, and keeps trying until that is done.
    pub async fn install(&self, engine: &Engine) {
        crd::install(engine).await;
        let attempt = || async {
            let run = engine.once();
            execute(&run, &plan(&run, self).await?).await.map(|_| true)
        };
        engine.persist("make the default objects and packages", attempt).await;
    }
}

async fn plan(reader: &impl Reader, defaults: &Defaults) -> Result<Plan, ReadError> {
    let (lock, config) = (lock::kind().named(lock::NAME), runtime_config::kind().named(runtime_config::DEFAULT));
    let (lacks_lock, lacks_config) = (reader.get(&lock).await?.is_none(), reader.get(&config).await?.is_none());
    let activate = match &defaults.activations {
        Activations::Given(activations) => activations.clone(),
        Activations::AllInNewCluster if lacks_lock && lacks_config => vec!["*".to_owned()],
        Activations::AllInNewCluster => Vec::new(),
    };
    let mut policy = Object::new(&activation::kind().named("default"));
    let wants_policy = !activate.is_empty() && reader.get(&policy.id()).await?.is_none();
    policy.set(&["spec", "activate"], activate);

    let mut plan = Plan::of(wants_policy.then(|| create(policy)));
    // Either of these is the sign of an earlier set-up, so they must not come before the policy.
    plan.stage(lacks_config.then(|| create(Object::new(&config))));
    plan.stage(lacks_lock.then(|| create(Object::new(&lock))));
    for kind in PackageKind::ALL {
        let references: Vec<&str> =
            defaults.packages.iter().filter(|(of, _)| *of == kind).map(|(_, reference)| reference.as_str()).collect();
        if !references.is_empty() {
            plan.stage(install(kind, &references, &reader.list(&Selector::all(kind.kind())).await?));
        }
    }
    Ok(plan)
}

fn create(object: Object) -> Write {
    let purpose = format!("create {}", object.id());
    Action::Create(Arc::new(object)).to(purpose)
}

/// A reference without its digest and its tag.
fn source_of(reference: &str) -> &str {
    source_and_version(source_and_version(reference).0).0
}

/// A package that is there under any name is moved to its reference. Of two references for one object, the last wins.
fn install(kind: PackageKind, references: &[&str], installed: &[Arc<Object>]) -> Vec<Write> {
    let reference_of = |package: &Object| package.text(&["spec", "package"]).unwrap_or_default().to_owned();
    let name_for = |reference: &str| {
        let source = source_of(reference);
        let same_source = installed.iter().filter(|package| source_of(&reference_of(package)) == source);
        let closest = same_source.max_by_key(|package| reference_of(package) == reference);
        let repository = source.split_once('/').map_or(source, |(_, repository)| repository);
        closest.map_or_else(|| dns_label(repository), |package| package.name().to_owned())
    };
    let wanted: BTreeMap<String, &str> = references.iter().map(|&reference| (name_for(reference), reference)).collect();
    let write = |(name, reference): (String, &str)| match installed.iter().find(|package| package.name() == name) {
        Some(live) if reference_of(live) == reference => None,
        Some(live) => {
            Some(Action::patch(live, object! {"spec": {"package": reference}}).to(format!("update {}", live.id())))
        }
        None => {
            let mut package = Object::new(&kind.kind().named(&name));
            package.set(&["spec", "package"], reference);
            Some(create(package))
        }
    };
    wanted.into_iter().filter_map(write).collect()
}
