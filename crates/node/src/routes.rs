//! Which process a Service leads to.
//!
//! Services and processes are kept apart and matched at each look-up, so that a Service which changes its selector goes
//! from one process to the next with no moment between.

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::Arc,
};

use async_trait::async_trait;
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Id, Kind, Labels, Object};
use flatplane_remote::Names;
use parking_lot::RwLock;
use serde_json::Value;

use crate::template::Port;

#[derive(Debug, Default)]
pub(crate) struct Routes {
    services: RwLock<HashMap<Id, Arc<Object>>>,
    /// By their Deployments.
    backends: RwLock<BTreeMap<String, Backend>>,
}

/// A process that runs.
#[derive(Debug)]
pub(crate) struct Backend {
    pub(crate) namespace: String,
    pub(crate) labels: Labels,
    pub(crate) ports: Vec<(Port, SocketAddr)>,
}

impl Routes {
    pub(crate) fn set(&self, deployment: &Id, backend: Option<Backend>) {
        match backend {
            Some(backend) => self.backends.write().insert(deployment.to_string(), backend),
            None => self.backends.write().remove(&deployment.to_string()),
        };
    }

    /// By its cluster IP, or by any of its names that include the namespace.
    fn service(&self, host: &str) -> Option<Arc<Object>> {
        let host = host.trim_end_matches('.');
        let name = host.strip_suffix(".svc.cluster.local").or(host.strip_suffix(".svc")).unwrap_or(host);
        let is_meant = |service: &&Arc<Object>| {
            service.text(&["spec", "clusterIP"]) == Some(host)
                || name.split_once('.') == service.namespace().map(|namespace| (service.name(), namespace))
        };
        self.services.read().values().find(is_meant).cloned()
    }
}

impl Names for Routes {
    fn lookup(&self, host: &str, port: u16) -> Option<SocketAddr> {
        let service = self.service(host)?;
        // A headless Service's name is that of its Pods, and remaps no port.
        let target = if service.text(&["spec", "clusterIP"]) == Some("None") {
            Value::from(port)
        } else {
            let mut ports = service.items(&["spec", "ports"]).iter();
            ports.find(|entry| entry.get("port") == Some(&port.into()))?.get("targetPort")?.clone()
        };
        let selector = Some(service.strings(&["spec", "selector"])).filter(|selector| !selector.is_empty())?;
        let is_selected = |backend: &&Backend| {
            service.namespace() == Some(backend.namespace.as_str())
                && selector.iter().all(|(key, value)| backend.labels.get(key) == Some(value))
        };
        let backends = self.backends.read();
        let mut ports = backends.values().filter(is_selected).flat_map(|backend| &backend.ports);
        ports.find(|(port, _)| target == port.container_port || target == port.name).map(|(_, address)| *address)
    }
}

#[async_trait]
impl Controller for Routes {
    fn name(&self) -> &str {
        "node/service"
    }

    fn kind(&self) -> Kind {
        Kind::new("v1", "Service")
    }

    async fn reconcile(&self, _: &Run, service: Arc<Object>) -> Result<(), Failure> {
        self.services.write().insert(service.id(), service);
        Ok(())
    }

    fn forget(&self, _: &Engine, service: &Id) {
        self.services.write().remove(service);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_leads_to_the_port_of_the_process_that_it_selects() {
        let routes = Routes::default();
        for (name, ip, revision) in [("hook", "10.96.0.7", "a"), ("fn", "None", "b"), ("idle", "10.96.0.8", "c")] {
            let ports = json!([{"port": 9443, "targetPort": "webhook"}]);
            let spec = json!({"clusterIP": ip, "selector": {"revision": revision}, "ports": ports});
            let service = json!({"metadata": {"name": name, "namespace": "ns"}, "spec": spec});
            let service = Object::from_value(service).unwrap();
            routes.services.write().insert(service.id(), Arc::new(service));
        }
        for (revision, namespace, outside) in [("a", "ns", 1), ("b", "ns", 2), ("c", "other", 3)] {
            let port = Port { name: "webhook".into(), container_port: 9610 };
            let ports = vec![(port, SocketAddr::from(([127, 0, 0, 1], outside)))];
            let backend =
                Backend { namespace: namespace.into(), labels: [("revision".into(), revision.into())].into(), ports };
            routes.set(&Kind::secret().named(revision), Some(backend));
        }
        let lookup = |host, port| routes.lookup(host, port).map(|address| address.port());
        assert_eq!(
            [lookup("10.96.0.7", 9443), lookup("hook.ns.svc", 9443), lookup("hook.ns", 9610)],
            [Some(1), Some(1), None]
        );
        assert_eq!([lookup("fn.ns.svc.cluster.local.", 9610), lookup("fn.ns", 9443)], [Some(2), None]);
        assert_eq!([lookup("idle.ns", 9443), lookup("fn.other", 9610), lookup("fn", 9610)], [None; 3]);
    }
}
