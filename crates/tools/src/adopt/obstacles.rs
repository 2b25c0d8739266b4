//! What makes a cluster unfit for a takeover.
//!
//! Invariant: such a cluster is refused before any write. Our CRDs would drop the fields that they lack from every
//! stored object, and two engines at once would undo each other's work.

use flatplane_api::{composition, foreign, intercept, package::PackageKind};
use flatplane_engine::{Api, Rival, Run};
use flatplane_object::{Id, Kind, Selector};
use flatplane_plan::{ReadError, Reader};
use futures::future::{join, join_all, join4};
use serde::Deserialize;

use super::{Peer, Role};

type Found = Result<Vec<String>, ReadError>;

/// The process that wants to start.
#[derive(Clone, Debug)]
pub struct Site {
    /// What it is.
    pub role: Role,
    /// The namespace of its Lease.
    pub namespace: String,
    /// Whether it waits for the Lease.
    pub elects: bool,
}

/// What has been found.
#[derive(Debug, Default)]
pub struct Obstacles {
    /// Each says what is wrong and what to do.
    pub found: Vec<String>,
    /// Whether one of them would do harm also where Flatplane has long been at work.
    pub is_grave: bool,
    /// What could not be looked for, and why.
    pub unchecked: Vec<(&'static str, ReadError)>,
}

impl Obstacles {
    /// Looks for them, and writes nothing. The RBAC manager may read less than the core, and looks for fewer.
    pub async fn find(run: &Run, api: &Api, site: &Site) -> Self {
        let (crds, beside, deployed, leased) =
            join4(unknown_fields(run), unelected(run, site), deployed(run, site), leased(api, site)).await;
        let is_grave = [&crds, &beside].iter().any(|result| result.as_ref().is_ok_and(|found| !found.is_empty()));
        let mut all = vec![
            ("CRDs that are newer than ours", crds),
            ("a Crossplane without leader election", beside),
            ("a control plane in another namespace", deployed),
            ("a Lease in another namespace", leased),
        ];
        if site.role == Role::Core {
            let (modes, (configs, stores)) =
                join(resources_mode(run), join(controller_configs(run), secret_stores(run))).await;
            all.extend([("Resources mode", modes), ("ControllerConfigs", configs), ("external secret stores", stores)]);
        }
        let mut obstacles = Self { is_grave, ..Self::default() };
        for (what, result) in all {
            match result {
                Ok(found) => obstacles.found.extend(found),
                Err(ReadError::UnknownKind(_)) => {}
                Err(error) => obstacles.unchecked.push((what, error)),
            }
        }
        obstacles
    }
}

impl Site {
    /// Whether this is a restart and no takeover: Flatplane has been at work here, and Crossplane is not.
    pub async fn is_ours(&self, run: &Run) -> Result<bool, ReadError> {
        let crd = Kind::crd().named(&format!("{}.{}", intercept::PLURAL, intercept::kind().group()));
        let lease = Kind::new("coordination.k8s.io/v1", "Lease").in_namespace(Some(&self.namespace), self.role.lease());
        let peers = Peer::running(run, &self.namespace).await.unwrap_or_default();
        Ok(run.get(&crd).await?.is_some()
            && (!self.elects || run.get(&lease).await?.is_some())
            && !peers.iter().any(|peer| peer.is_crossplane))
    }
}

async fn unknown_fields(run: &Run) -> Found {
    let ours = flatplane_api::crds().into_iter().filter(foreign::is_shared);
    let compared = join_all(ours.map(|ours| async move {
        let Some(live) = run.get(&ours.id()).await? else { return Ok(None) };
        let surplus = foreign::surplus(&live, &ours);
        Ok((!surplus.is_empty()).then(|| {
            let advice = if foreign::is_crossplanes(&live) {
                "it takes over Crossplane 2.0 to 2.3"
            } else {
                "a later release has installed it, and stored objects would lose these"
            };
            format!("the CRD {} has what this Flatplane does not know ({}); {advice}", ours.name(), some_of(&surplus))
        }))
    }));
    compared.await.into_iter().filter_map(Result::transpose).collect()
}

async fn unelected(run: &Run, site: &Site) -> Found {
    let peers = Peer::running(run, &site.namespace).await?;
    let complaint = |peer: &Peer| {
        let who = match (peer.elects, site.elects) {
            (false, _) => "runs Crossplane without leader election",
            (_, false) => "runs Crossplane, and Flatplane is told not to wait for the Lease",
            _ => return None,
        };
        Some(format!(
            "{} {who}, so both would write at once; turn leader election on, or scale Crossplane to zero first",
            peer.id
        ))
    };
    Ok(peers.iter().filter(|peer| peer.is_crossplane && peer.role == site.role).filter_map(complaint).collect())
}

async fn deployed(run: &Run, site: &Site) -> Found {
    let peers = Peer::elsewhere(run, &site.namespace).await?;
    let peers = peers.iter().filter(|peer| peer.is_crossplane && peer.role == site.role);
    Ok(peers.map(|peer| apart(&format!("{} runs Crossplane", peer.id), peer.id.namespace.as_deref())).collect())
}

async fn leased(api: &Api, site: &Site) -> Found {
    let (lease, rivals) = (site.role.lease(), Rival::all(site.role.lease(), api).await?);
    let rivals = rivals.iter().filter(|rival| rival.namespace != site.namespace);
    let complaint = |Rival { holder, namespace }: &Rival| {
        apart(&format!("{holder} holds the lease {namespace}/{lease}"), Some(namespace))
    };
    Ok(rivals.map(complaint).collect())
}

fn apart(what: &str, namespace: Option<&str>) -> String {
    format!(
        "{what}, and a Lease keeps two engines apart only within one namespace; use the namespace {}",
        namespace.unwrap_or_default()
    )
}

async fn resources_mode(run: &Run) -> Found {
    /// Compositions are large, and only this much of each is parsed.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Fields {
        metadata: Option<Box<Self>>,
        spec: Option<Box<Self>>,
        name: String,
        mode: String,
    }
    let all = run.list_as::<Fields>(&Selector::all(composition::kind())).await?;
    let legacy = all.into_iter().filter(|it| it.spec.as_ref().is_some_and(|spec| spec.mode == "Resources"));
    let ids = legacy.filter_map(|it| Some(composition::kind().named(&it.metadata?.name)));
    Ok(complain(ids, "Resources mode is not supported; convert to a pipeline, or delete"))
}

async fn controller_configs(run: &Run) -> Found {
    let mut ids: Vec<Id> = run
        .list(&Selector::all(Kind::new("pkg.crossplane.io/v1alpha1", "ControllerConfig")))
        .await?
        .iter()
        .map(|config| config.id())
        .collect();
    for kind in [PackageKind::Provider, PackageKind::Function] {
        let packages = run.list(&Selector::all(kind.kind())).await.or_else(none_if_unknown)?;
        ids.extend(packages.iter().filter(|it| it.get(&["spec", "controllerConfigRef"]).is_some()).map(|it| it.id()));
    }
    Ok(complain(ids, "ControllerConfigs are not supported; move to DeploymentRuntimeConfigs, and delete or edit"))
}

/// Crossplane 1 made a StoreConfig `default` for the cluster's own Secrets, whether it was wanted or not.
async fn secret_stores(run: &Run) -> Found {
    let stores = run.list(&Selector::all(Kind::new("secrets.crossplane.io/v1alpha1", "StoreConfig"))).await?;
    let external = stores.iter().filter(|store| {
        store.text(&["spec", "type"]).is_some_and(|r#type| r#type != "Kubernetes")
            || store.get(&["spec", "kubernetes"]).is_some()
    });
    Ok(complain(external.map(|it| it.id()), "external secret stores are not supported; publish to Secrets, and delete"))
}

fn none_if_unknown<T>(error: ReadError) -> Result<Vec<T>, ReadError> {
    if matches!(error, ReadError::UnknownKind(_)) { Ok(Vec::new()) } else { Err(error) }
}

fn complain(ids: impl IntoIterator<Item = Id>, advice: &str) -> Vec<String> {
    let names: Vec<String> = ids.into_iter().map(|id| id.to_string()).collect();
    Vec::from_iter((!names.is_empty()).then(|| format!("{advice} {}", some_of(&names))))
}

fn some_of(all: &[String]) -> String {
    match all.split_at_checked(10).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => all.join(", "),
    }
}
