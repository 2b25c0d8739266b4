//! The control plane that runs in a cluster, as its Pods show it.

use flatplane_engine::Candidate;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

/// Both charts put it on their Deployments, whatever those are called.
const COMPONENT: (&str, &str) = ("app.kubernetes.io/component", "cloud-infrastructure-controller");
const OUR_LABEL: &str = "flatplane.dev/version";
/// The variables that decide what is written. The others name ports, and files in the Pod.
const VARIABLES: [(&str, &str); 11] = [
    ("PACKAGE_RUNTIME", "--package-runtime"),
    ("ENABLE_WEBHOOKS", "--enable-webhooks"),
    ("WEBHOOK_SERVICE_NAME", "--webhook-service-name"),
    ("WEBHOOK_SERVICE_NAMESPACE", "--webhook-service-namespace"),
    ("WEBHOOK_SERVICE_PORT", "--webhook-service-port"),
    ("TLS_CA_SECRET_NAME", "--tls-ca-secret-name"),
    ("TLS_SERVER_SECRET_NAME", "--tls-server-secret-name"),
    ("TLS_CLIENT_SECRET_NAME", "--tls-client-secret-name"),
    ("FLATPLANE_CLUSTER_DOMAIN", "--cluster-domain"),
    ("FLATPLANE_INSECURE_REGISTRIES", "--insecure-registry"),
    ("FLATPLANE_REGISTRY_MIRRORS", "--registry-mirror"),
];
/// The flags that name something in the Pod's own file system.
const LOCAL: [&str; 4] = ["--ca-bundle-path", "--kcl-source-dir", "--tls-client-certs-dir", "--tls-server-certs-dir"];

/// One of a control plane's two processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `core start`
    Core,
    /// `rbac start`
    Rbac,
}

/// A Pod or a Deployment that runs one.
#[derive(Clone, Debug)]
pub struct Peer {
    /// The Pod or the Deployment.
    pub id: Id,
    /// What it runs.
    pub role: Role,
    /// Whether it is Crossplane, and not Flatplane.
    pub is_crossplane: bool,
    /// The release of Crossplane that it is, or behaves as.
    pub version: Option<String>,
    /// Its settings, as flags of `core start`.
    pub flags: Vec<String>,
    /// Whether it is known to write only while it holds the Lease.
    pub(super) elects: bool,
}

impl Role {
    /// The name of its Lease.
    pub fn lease(self) -> &'static str {
        match self {
            Self::Core => Candidate::CORE,
            Self::Rbac => Candidate::RBAC,
        }
    }

    fn command(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Rbac => "rbac",
        }
    }
}

impl Peer {
    /// The Pods in `namespace` that run or are about to, the newest first.
    pub async fn running(reader: &dyn Reader, namespace: &str) -> Result<Vec<Self>, ReadError> {
        let selector = Selector { namespace: Some(namespace.to_owned()), ..Selector::all(Kind::new("v1", "Pod")) };
        let mut pods = reader.list(&selector).await?;
        pods.retain(|pod| !matches!(pod.text(&["status", "phase"]), Some("Succeeded" | "Failed")));
        pods.sort_by(|a, b| {
            b.text(&["metadata", "creationTimestamp"]).cmp(&a.text(&["metadata", "creationTimestamp"]))
        });
        Ok(pods.iter().filter_map(|pod| Self::of(pod, pod.get(&["spec"])?)).collect())
    }

    /// The engine of `namespace`: its newest Pod, or else its Deployment, which may be scaled to zero.
    pub async fn engine(reader: &dyn Reader, namespace: &str) -> Result<Option<Self>, ReadError> {
        let is_engine = |peer: &Self| peer.role == Role::Core;
        if let Some(pod) = Self::running(reader, namespace).await?.into_iter().find(is_engine) {
            return Ok(Some(pod));
        }
        let deployments = reader.list(&Selector { namespace: Some(namespace.to_owned()), ..deployments() }).await?;
        Ok(deployments.iter().filter_map(|it| Self::of_deployment(it)).find(is_engine))
    }

    /// The Deployments in other namespaces that have replicas.
    pub(super) async fn elsewhere(reader: &dyn Reader, namespace: &str) -> Result<Vec<Self>, ReadError> {
        let mut found = reader.list(&deployments()).await?;
        found.retain(|it| it.namespace() != Some(namespace) && it.get(&["spec", "replicas"]) != Some(&0.into()));
        Ok(found.iter().filter_map(|it| Self::of_deployment(it)).collect())
    }

    fn of_deployment(deployment: &Object) -> Option<Self> {
        Self::of(deployment, deployment.get(&["spec", "template", "spec"])?)
    }

    fn of(object: &Object, pod: &Value) -> Option<Self> {
        let start = |role: Role| find(&pod["containers"], role, "start").map(|found| (role, found));
        let (role, (container, own_flags)) = start(Role::Core).or_else(|| start(Role::Rbac))?;
        // With a kubeconfig it serves another cluster.
        if entry(container, "KUBECONFIG").is_some() {
            return None;
        }
        let image = container["image"].as_str().unwrap_or_default();
        let is_ours = object.label(OUR_LABEL).is_some() || image.contains("flatplane");
        if !is_ours && !image.contains("crossplane") && object.label(COMPONENT.0) != Some(COMPONENT.1) {
            return None;
        }
        let by_flag = own_flags.iter().rev().find_map(|flag| match flag.as_str() {
            "-l" | "--leader-election" => Some("true"),
            other => other.strip_prefix("--leader-election="),
        });
        let election = by_flag.or_else(|| variable(container, "LEADER_ELECTION"));
        let elects = election.map_or(is_ours, |value| ["true", "1", "yes"].contains(&&*value.to_lowercase()));

        let mut flags = Vec::from_iter(pod["serviceAccountName"].as_str().map(|it| format!("--service-account={it}")));
        for (container, given) in find(&pod["initContainers"], role, "init").into_iter().chain([(container, own_flags)])
        {
            let set =
                VARIABLES.iter().filter_map(|(name, flag)| Some(format!("{flag}={}", variable(container, name)?)));
            flags.extend(set.chain(without_paths(given)));
        }
        Some(Self {
            id: object.id(),
            role,
            is_crossplane: !is_ours,
            version: object.label("app.kubernetes.io/version").map(|it| it.trim_start_matches('v').to_owned()),
            flags,
            elects,
        })
    }
}

fn deployments() -> Selector {
    Selector::all(Kind::new("apps/v1", "Deployment")).with_label(COMPONENT.0, COMPONENT.1)
}

fn without_paths(words: Vec<String>) -> impl Iterator<Item = String> {
    let mut is_value = false;
    words.into_iter().filter(move |word| {
        let is_flag = LOCAL.contains(&word.split('=').next().unwrap_or_default());
        !(std::mem::replace(&mut is_value, is_flag && !word.contains('=')) || is_flag)
    })
}

/// The container that runs this command, and the words that follow it.
fn find<'a>(containers: &'a Value, role: Role, verb: &str) -> Option<(&'a Value, Vec<String>)> {
    containers.as_array()?.iter().find_map(|container| {
        let lists = [&container["command"], &container["args"]].into_iter().filter_map(Value::as_array);
        let words: Vec<&str> = lists.flatten().filter_map(Value::as_str).collect();
        let at = words.windows(2).position(|pair| pair == [role.command(), verb])?;
        Some((container, words.into_iter().skip(at + 2).map(str::to_owned).collect()))
    })
}

fn entry<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    container["env"].as_array()?.iter().rfind(|entry| entry["name"] == name)
}

fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a str> {
    entry(container, name)?["value"].as_str()
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    fn peer(image: &str, args: &[&str], env: Value) -> Option<Peer> {
        let init = json!({"args": ["core", "init", "--activation", "*"], "env": [{"name": "WEBHOOK_SERVICE_NAME", "value": "hooks"}]});
        let containers = json!([{"image": "proxy"}, {"image": image, "args": args, "env": env}]);
        Peer::of(&object! {}, &json!({"serviceAccountName": "xp", "initContainers": [init], "containers": containers}))
    }

    #[test]
    fn crossplane_elects_only_when_told_to_and_flatplane_unless_told_not_to() {
        let told = |value: &str| json!([{"name": "LEADER_ELECTION", "value": value}]);
        let unknown = json!([{"name": "LEADER_ELECTION", "valueFrom": {}}]);
        for (image, flag, env, elects) in [
            ("crossplane", "-d", json!([]), false),
            ("crossplane", "-d", unknown, false),
            ("crossplane", "-d", told("True"), true),
            ("crossplane", "-l", told("false"), true),
            ("crossplane", "--leader-election=false", told("true"), false),
            ("flatplane", "-d", json!([]), true),
        ] {
            assert_eq!(peer(image, &["core", "start", flag], env.clone()).unwrap().elects, elects, "{flag} {env}");
        }
    }

    #[test]
    fn its_settings_become_flags_and_other_programs_are_no_peers() {
        let env = json!([{"name": "PACKAGE_RUNTIME", "value": "External"}, {"name": "CA_BUNDLE_PATH", "value": "/ca"}]);
        let flags = peer("crossplane", &["core", "start", "--ca-bundle-path", "/ca", "--enable-operations"], env)
            .unwrap()
            .flags
            .join(" ");
        let expected = "--service-account=xp --webhook-service-name=hooks --activation * --package-runtime=External";
        assert_eq!(flags, format!("{expected} --enable-operations"));

        assert!(peer("database", &["core", "start"], json!([])).is_none());
        assert!(peer("crossplane", &["core", "start"], json!([{"name": "KUBECONFIG", "value": "/other"}])).is_none());
    }
}
