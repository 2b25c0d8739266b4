//! A second release of the chart, with nothing but the serverless controller, and its brokers and images.

use std::{
    fs,
    io::{Read, Write},
    net::{Ipv4Addr, TcpStream},
    sync::LazyLock,
};

use flatplane_api::serverless::runtime;
use flatplane_object::{Id, Object};
use flatplane_test_support::{
    kafka::{Kafka, Listener},
    nats::Nats,
    runtimes,
};
use serde_json::{Value, json};

use crate::{
    harness::*,
    pods::{
        install::{Shared, shared},
        node::*,
    },
};

pub(super) const NODE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
pub(super) const HOME: &str = "source-system";

pub(super) struct Brokers {
    pub(super) nats: Nats,
    pub(super) kafka: Kafka,
}

pub(super) static RELEASE: LazyLock<Brokers> = LazyLock::new(|| {
    let dir = folder();
    let (nats, kafka) = block_on(async { tokio::join!(Nats::start(NODE), Kafka::start(NODE, &dir)) });
    let values = json!({
        "nameOverride": "source", "replicas": 0, "rbacManager": {"deploy": false}, "webhooks": {"enabled": false},
        "image": {"repository": format!("{REGISTRY}/flatplane"), "tag": "test"},
        "serverless": {
            "enabled": true, "helperImage": image("python"), "args": ["--debug"],
            "extraEnvVars": {"NATS_URL": nats.url(), "KAFKA_BROKERS": kafka.address(Listener::Plain)},
        },
    });
    let file = folder().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    let chart = format!("{ROOT}/charts/flatplane");
    run("helm", &["install", "source", &chart, "-f", file.to_str().unwrap(), "-n", HOME, "--create-namespace"]);
    run("kubectl", &["-n", HOME, "rollout", "status", "deployment/source-serverless", "--timeout=100s"]);
    use_image("python");
    Brokers { nats, kafka }
});

fn image(language: &str) -> String {
    format!("{REGISTRY}/{language}:test")
}

/// Pushes an image of this machine's interpreter, in place of the stock one.
pub(super) fn use_image(language: &str) {
    let (layer, image) = (runtimes::language(language), image(language));
    run("crane", &["append", "--insecure", "--new_layer", layer.to_str().unwrap(), "--new_tag", &image]);
    let path = "PATH=/usr/bin";
    run("crane", &["mutate", "--insecure", &image, "--set-platform=linux/amd64", "--env", path, "--tag", &image]);
    let id = KUBE.exists(&runtime::kind().named(language)).id();
    KUBE.patch(&id, json!({"spec": {"image": image}}));
}

pub(super) fn scene(name: &str) -> World<Shared> {
    let world = shared(name);
    LazyLock::force(&RELEASE);
    world
}

impl World<Shared> {
    /// Applies the function `f`, and waits until that version serves.
    #[track_caller]
    pub(super) fn serve(&self, more: Value) -> Id {
        let mut function = self.source_function(more);
        function.set(&["metadata", "labels", "listens"], "yes");
        let id = self.apply(&function).id();
        self.condition(&id, "Ready", true, "");
        eventually(|| self.post("/healthz", None));
        id
    }

    /// Calls `f` by its Service, on a new connection, and returns the body of a good answer.
    pub(super) fn post(&self, path: &str, body: Option<&str>) -> Result<String, String> {
        let address = self.exists(&self.core("Service", "f"));
        let call = || {
            let mut stream = TcpStream::connect((address.text(&["spec", "clusterIP"]).unwrap(), 8080))?;
            let (method, body) = body.map_or(("GET", ""), |body| ("POST", body));
            write!(stream, "{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer).map(|_| answer)
        };
        let answer = call().map_err(|error| error.to_string())?;
        let good = answer.split_once("\r\n\r\n").filter(|(head, _)| head.split(' ').nth(1) == Some("200"));
        good.map(|(_, body)| body.to_owned()).ok_or(answer)
    }

    /// Runs the built binary in this namespace.
    pub(super) fn flatplane(&self, args: &[&str]) -> Result<String, String> {
        attempt(std::process::Command::new(env!("CARGO_BIN_EXE_flatplane")).args(args).args(["-n", &self.name]))
    }

    /// A trigger or another of Kubeless's objects.
    pub(super) fn kubeless(&self, kind: &str, name: &str, spec: Value) -> Object {
        let mut object = Object::new(&self.here("kubeless.io/v1beta1", kind, name));
        object.set(&["spec"], spec);
        object
    }
}
