//! A composite whose function can be intercepted, and a developer's machine.

use std::{fs, ops::Deref, path::PathBuf};

use flatplane_object::{Id, Object, object};
use flatplane_test_support::python::PythonFunction;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const INTERCEPTED: &str = "flatplane.dev/Intercepted";
pub(crate) const HELD: &str = "flatplane.dev/Held";
pub(crate) const MARK: &str = "flatplane.dev/held-by-intercept";

/// Runs the source in the composite's `spec.usual` or `spec.laptop`, by who is called, and says who that was.
pub(crate) const EITHER: &str = r#"
import os
side = state.get("name", "usual")
def want(key, kind="ConfigMap", **fields):
    child = {"apiVersion": "v1", "kind": kind, "metadata": {"name": xr["metadata"]["name"] + "-" + key}}
    resource.update(rsp.desired.resources[key], child | fields)
    rsp.desired.resources[key].ready = fnv1.READY_TRUE
def seen(key):
    return resource.struct_to_dict(req.observed.resources[key].resource) if key in req.observed.resources else {}
def keep(path):
    open(path, "ab").write(req.SerializeToString())
gate = xr["spec"].get("gate")
if gate and side == "laptop":
    open(gate + ".reached", "w").close()
    while not os.path.exists(gate):
        await asyncio.sleep(0.02)
await asyncio.sleep(xr["spec"].get(side + "Takes", 0))
show(by=side)
exec(xr["spec"].get(side, ""))
"#;

pub(super) struct Scene {
    pub(super) world: World,
    pub(super) laptop: PythonFunction,
    pub(super) dir: PathBuf,
}

impl Deref for Scene {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

pub(super) fn laptop(address: &str) -> PythonFunction {
    block_on(PythonFunction::start(&["--insecure", "--name=laptop", "--address", address]))
}

impl Scene {
    pub(super) fn new(name: &str) -> Self {
        Self::of(World::scripted(name, EITHER))
    }

    pub(super) fn of(world: World) -> Self {
        let dir = scratch(&format!("{}-laptop", world.name));
        fs::copy(world.plane.dir.join("kubeconfig"), dir.join("kubeconfig")).unwrap();
        Self { world, laptop: laptop("127.0.0.1:0"), dir }
    }

    /// Starts the command with these words after it, in this world's namespace.
    pub(super) fn command(&self, words: &str) -> Process {
        let words = format!("intercept --kubeconfig kubeconfig -n {} {words}", self.name);
        Process::start(&self.dir, &words.split_whitespace().collect::<Vec<_>>())
    }

    /// Intercepts the Python function, and waits until the engine has accepted that.
    #[track_caller]
    pub(super) fn intercept(&self, flags: &str) -> Process {
        let client = self.command(&format!("python --to {} {flags}", self.laptop.address()));
        client.says("Ctrl-C ends it");
        client
    }

    /// Applies the `App` called `app`, and waits until the usual function has answered for it.
    #[track_caller]
    pub(super) fn begin(&self, spec: Value) -> Id {
        let app = self.app(spec);
        self.answered_by(&app, "usual");
        app
    }

    #[track_caller]
    pub(super) fn answered_by(&self, app: &Id, side: &str) -> Object {
        self.wait_for(app, "/status/out/by", side);
        self.ready(app)
    }

    /// Waits until no trace of an intercept but held children is left.
    #[track_caller]
    pub(super) fn at_rest(&self, app: &Id) -> Object {
        self.wait(app, |app| app.condition(INTERCEPTED).is_none())
    }

    pub(super) fn path(&self, file: &str) -> String {
        self.dir.join(file).to_str().unwrap().to_owned()
    }

    /// Goes on as a user who may intercept, and may do what `rules` say.
    pub(super) fn become_user(&self, rules: Value) {
        let (name, mut rules) = (&self.name, rules.as_array().unwrap().clone());
        rules.push(json!({"apiGroups": ["flatplane.dev"], "resources": ["*"], "verbs": ["*"]}));
        let api_version = "rbac.authorization.k8s.io/v1";
        self.apply(
            &object! {"apiVersion": api_version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules},
        );
        self.apply(&object! {
            "apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name}],
        });
        let kubeconfig = fs::read_to_string(self.dir.join("kubeconfig")).unwrap();
        fs::write(self.dir.join("kubeconfig"), acting_as(&kubeconfig, name)).unwrap();
    }
}

pub(crate) fn acting_as(kubeconfig: &str, user: &str) -> String {
    let mut config = yaml(kubeconfig).as_value().clone();
    config["users"][0]["user"]["as"] = json!(user);
    config.to_string()
}

/// Ctrl-C.
#[track_caller]
pub(crate) fn end(mut client: Process) {
    client.signal(Signal::INT);
    assert!(client.exit().success(), "{}", client.output());
}

/// What a client said before it failed.
#[track_caller]
pub(crate) fn failure(mut client: Process) -> String {
    assert!(!client.exit().success(), "{}", client.output());
    client.output()
}

/// The Intercept of a client that has been accepted.
pub(crate) fn intercept_of(client: &Process) -> Id {
    let output = client.says("Ctrl-C ends it");
    flatplane_api::intercept::kind().named(output.split("Intercept ").nth(1).unwrap().split(' ').next().unwrap())
}
