//! Reaching a cluster's Services from outside it, as `kubectl port-forward` does, but with no local port.

use std::{fmt, io, time::Duration};

use k8s_openapi::api::{
    core::v1::{Pod, Service},
    discovery::v1::EndpointSlice,
};
use kube::{Api, api::ListParams};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};

use crate::failure::root_cause;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// A cluster whose Pods we reach only through its API server. Cheap to clone.
///
/// That takes `get` on Services, `list` on EndpointSlices, and `get` and `create` on `pods/portforward`.
#[derive(Clone)]
pub struct Cluster(kube::Client);

/// A port of one Pod.
#[derive(Clone)]
pub(crate) struct PodPort {
    pods: Api<Pod>,
    name: String,
    port: u16,
}

impl Cluster {
    /// Prepares a connection. Nothing is sent yet.
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // A forwarded connection is silent for as long as a function thinks, or nobody calls.
        config.read_timeout = None;
        Ok(Self(config.try_into()?))
    }

    /// The name and namespace of the Service that `host` would be to a Pod: `NAME.NAMESPACE[.svc[.DOMAIN]]`.
    pub fn service(host: &str) -> Option<(&str, &str)> {
        let mut labels = host.trim_end_matches('.').split('.');
        let (name, namespace) = (labels.next()?, labels.next()?);
        let is_label = |label: &str| !label.is_empty() && !label.contains('_');
        let fits = is_label(name) && is_label(namespace) && namespace != "localhost";
        (fits && labels.next().is_none_or(|label| label == "svc")).then_some((name, namespace))
    }

    /// The ready Pods behind `host`'s `port`, at least one, or `None` if `host` is no Service of this cluster.
    pub(crate) async fn pods(&self, host: &str, port: u16) -> io::Result<Option<Vec<PodPort>>> {
        let host = host.to_ascii_lowercase();
        let Some((name, namespace)) = Self::service(&host) else { return Ok(None) };
        let trouble = |why: String| io::Error::other(format!("the Service {namespace}/{name} {why}"));
        let found = timeout(LOOKUP_TIMEOUT, self.read(name, namespace)).await;
        let found = found.map_err(|_| trouble("cannot be looked up: the API server does not answer".to_owned()))?;
        let found = found.map_err(|error| trouble(format!("cannot be looked up: {}", explain(&error))))?;
        let Some((service, slices)) = found else { return Ok(None) };
        let pods = Api::namespaced(self.0.clone(), namespace);
        let ready = ready(&service, &slices, port).map_err(trouble)?;
        Ok(Some(ready.into_iter().map(|(name, port)| PodPort { pods: pods.clone(), name, port }).collect()))
    }

    async fn read(&self, name: &str, namespace: &str) -> kube::Result<Option<(Service, Vec<EndpointSlice>)>> {
        let Some(service) = Api::namespaced(self.0.clone(), namespace).get_opt(name).await? else { return Ok(None) };
        let own = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
        Ok(Some((service, Api::namespaced(self.0.clone(), namespace).list(&own).await?.items)))
    }
}

/// The Pods and ports where a connection to `port` of `service` could end. The error follows the Service's name.
fn ready(service: &Service, slices: &[EndpointSlice], port: u16) -> Result<Vec<(String, u16)>, String> {
    let spec = service.spec.clone().unwrap_or_default();
    // A headless Service maps no port: its name is its Pods' addresses.
    let mapped = if spec.cluster_ip.as_deref() == Some("None") {
        None
    } else {
        let mut ports = spec.ports.into_iter().flatten();
        let found = ports.find(|it| it.port == i32::from(port) && it.protocol.as_deref().is_none_or(|is| is == "TCP"));
        Some(found.ok_or_else(|| format!("has no port {port}"))?.name.unwrap_or_default())
    };
    let mut pods = Vec::new();
    for slice in slices {
        let target = mapped.as_deref().map_or(Some(port), |name| {
            let found = slice.ports.iter().flatten().find(|it| it.name.as_deref().unwrap_or_default() == name);
            found?.port?.try_into().ok()
        });
        let ready = slice.endpoints.iter().filter(|it| it.conditions.as_ref().and_then(|all| all.ready) != Some(false));
        let targets = ready.filter_map(|it| it.target_ref.as_ref()).filter(|it| it.kind.as_deref() == Some("Pod"));
        pods.extend(targets.filter_map(|pod| pod.name.clone().zip(target)));
    }
    // With two families of addresses, each Pod is in two slices.
    pods.sort_unstable();
    pods.dedup();
    if pods.is_empty() { Err("has no ready Pod".to_owned()) } else { Ok(pods) }
}

impl PodPort {
    /// The stream ends if the Pod refuses, and dropping it ends the forwarding.
    pub(crate) async fn connect(&self) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let refused = |why| io::Error::other(format!("the API server does not forward to its Pod: {why}"));
        let mut forwarder =
            self.pods.portforward(&self.name, &[self.port]).await.map_err(|it| refused(explain(&it)))?;
        forwarder.take_stream(self.port).ok_or_else(|| refused("it gave no stream".to_owned()))
    }
}

fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => root_cause(other).to_string(),
    }
}

/// Only the Pods of one Service are ever compared.
impl PartialEq for PodPort {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.port) == (&other.name, other.port)
    }
}

impl Eq for PodPort {}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_host_names_a_service_as_it_would_to_a_pod() {
        for host in ["fn.team", "fn.team.svc", "fn.team.svc.cluster.local", "fn.team.svc.example.org."] {
            assert_eq!(Cluster::service(host), Some(("fn", "team")), "{host}");
        }
        for host in ["localhost", "fn.localhost", "fn.example.org", "192.0.2.1", "::1", ".team", "my_fn.team"] {
            assert_eq!(Cluster::service(host), None, "{host}");
        }
    }

    #[test]
    fn a_port_is_mapped_unless_the_service_is_headless_and_only_ready_pods_count() {
        let service = |ip: &str| {
            from_value(json!({"spec": {"clusterIP": ip, "ports": [{"name": "grpc", "port": 443}]}})).unwrap()
        };
        let pod = |name: &str, ready: bool| json!({"addresses": [], "conditions": {"ready": ready}, "targetRef": {"kind": "Pod", "name": name}});
        let slices = ["IPv4", "IPv6"].map(|family| {
            let ports = json!([{"name": "metrics", "port": 8080}, {"name": "grpc", "port": 9443}]);
            let endpoints = [pod("a", true), pod("b", false), json!({"addresses": []})];
            from_value(json!({"metadata": {}, "addressType": family, "ports": ports, "endpoints": endpoints})).unwrap()
        });
        assert_eq!(ready(&service("10.0.0.1"), &slices, 443), Ok(vec![("a".to_owned(), 9443)]));
        assert_eq!(ready(&service("None"), &slices, 9700), Ok(vec![("a".to_owned(), 9700)]));
        assert_eq!(ready(&service("10.0.0.1"), &slices, 9443), Err("has no port 9443".to_owned()));
        assert_eq!(ready(&service("None"), &[], 443), Err("has no ready Pod".to_owned()));
    }
}
