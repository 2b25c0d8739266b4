//! An admission webhook that nobody serves.

use std::time::{Duration, Instant};

use flatplane_object::{Id, object};
use serde_json::json;
use tokio::net::TcpSocket;

use super::{Kube, until};

pub(crate) struct DownWebhook<'a> {
    kube: &'a Kube,
    configuration: Id,
    /// It does not listen, and keeps the port from other tests.
    _socket: TcpSocket,
}

impl<'a> DownWebhook<'a> {
    /// It takes the updates of a group's `resource` that have the label `key` with the value `name`.
    pub(crate) fn new(kube: &'a Kube, group: &str, resource: &str, (key, name): (&str, &str)) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let nobody = socket.local_addr().unwrap();
        let rule =
            json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["UPDATE"]});
        let webhook = json!({
            "name": format!("{name}.down.test"), "clientConfig": {"url": format!("https://{nobody}/")}, "rules": [rule],
            "objectSelector": {"matchLabels": {key: name}}, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        let configuration = kube.apply(&object! {
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name}, "webhooks": [webhook],
        });
        Self { kube, configuration: configuration.id(), _socket: socket }
    }

    /// Repeats `provoke` with a new number until a write has failed, since the API server takes a moment to learn of
    /// the webhook. Then waits for a pause in the retries, and takes the webhook away.
    #[track_caller]
    pub(crate) fn assert_back_off(self, provoke: impl Fn(u32)) {
        let name = format!("name=\"{}.down.test\"", self.configuration.name);
        let failures = || self.kube.metrics().sum("apiserver_admission_webhook_rejection_count", &name);
        let mut numbers = 0..;
        let provoked = || {
            provoke(numbers.next().unwrap());
            failures()
        };
        let mut last = (until(provoked, |failures| *failures > 0.0), Instant::now());
        let pause = || {
            let (asked, count) = (Instant::now(), failures());
            if count > last.0 {
                last = (count, Instant::now());
            }
            (count, asked.saturating_duration_since(last.1))
        };
        until(pause, |(_, pause)| *pause > Duration::from_secs(1));
        self.kube.delete(&self.configuration);
    }
}
