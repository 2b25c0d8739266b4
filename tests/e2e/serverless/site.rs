//! One `up --serverless` for all these tests, and a namespace for each.

use std::{fs, path::PathBuf, sync::LazyLock};

use flatplane_api::serverless::{bundle, function};
use flatplane_object::{Id, Kind, Object, object};
use flatplane_test_support::registry::{Guard, Registry};
use serde_json::{Value, json};

use crate::{harness::*, intercepts::scene::acting_as};

pub(crate) struct Up {
    pub(crate) dir: PathBuf,
    pub(crate) registry: Registry,
    _process: Process,
}

pub(crate) type Site = World<&'static Up>;

static UP: LazyLock<Up> = LazyLock::new(|| {
    let (dir, registry) = (scratch("serverless"), block_on(Registry::start(Guard::Plain)));
    let flags = ["up", "--dir=.", "--serverless", "--debug", "--source-recheck-interval=1s", "--insecure-registry"];
    let process = Process::start_with(&dir, &[&flags[..], &[registry.host()]].concat(), &[]);
    process.says("Ctrl-C stops everything");
    Up { dir, registry, _process: process }
});

pub(crate) fn site(name: &str) -> Site {
    World::bare(&*UP, &Kube::new(&UP.kubeconfig()), name)
}

impl Up {
    pub(crate) fn kubeconfig(&self) -> String {
        fs::read_to_string(self.dir.join("kubeconfig")).unwrap()
    }
}

impl<P> World<P> {
    /// A Python function called `f`, with `more` in its spec.
    pub(crate) fn source_function(&self, more: Value) -> Object {
        let mut function = Object::new(&function::kind().in_namespace(Some(&self.name), "f"));
        function.set(&["spec"], json!({"runtime": "python3.8", "handler": "m.h", "function": "def h(e, c): pass"}));
        more.as_object().unwrap().iter().for_each(|(key, value)| function.set(&["spec", key], value.clone()));
        function
    }

    /// A Bundle that every function of this namespace gets, and no other.
    #[track_caller]
    pub(crate) fn bundle(&self, mut spec: Value) -> Id {
        (spec["default"], spec["namespaces"]) = (json!(true), json!([self.name]));
        let mut bundle = Object::new(&bundle::kind().named(&self.name));
        bundle.set(&["spec"], spec);
        self.apply(&bundle).id()
    }

    /// An object of this namespace.
    pub(crate) fn here(&self, api_version: &str, kind: &str, name: &str) -> Id {
        Kind::new(api_version, kind).in_namespace(Some(&self.name), name)
    }

    pub(crate) fn deployment(&self) -> Id {
        self.here("apps/v1", "Deployment", "f")
    }

    /// Lets the user `author` write functions and triggers here, and do what `rules` say.
    pub(crate) fn grant(&self, rules: Value) {
        let (group, mut rules) = ("rbac.authorization.k8s.io", rules.as_array().unwrap().clone());
        rules.push(json!({"apiGroups": ["kubeless.io"], "resources": ["functions", "httptriggers", "cronjobtriggers"], "verbs": ["*"]}));
        let (api_version, metadata) = (format!("{group}/v1"), json!({"name": "author", "namespace": self.name}));
        self.apply(&object! {"apiVersion": api_version, "kind": "Role", "metadata": metadata, "rules": rules});
        self.apply(&object! {
            "apiVersion": api_version, "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": "Role", "name": "author"},
            "subjects": [{"apiGroup": group, "kind": "User", "name": "author"}],
        });
    }
}

impl Site {
    /// A client of the user `author`, who has no other rights than to write functions and triggers here.
    pub(crate) fn author(&self) -> Kube {
        self.grant(json!([]));
        let author = Kube::new(&acting_as(&self.plane.kubeconfig(), "author"));
        // Any answer but a refusal shows that the grant has taken effect.
        let nameless =
            object! {"apiVersion": "kubeless.io/v1beta1", "kind": "Function", "metadata": {"namespace": self.name}};
        until(|| author.refusal(&nameless), |why| !why.contains("forbidden"));
        author
    }

    /// Applies the function `f`, and waits until all of its spec is in effect.
    #[track_caller]
    pub(crate) fn deploy(&self, more: Value) -> Id {
        let id = self.apply(&self.source_function(more)).id();
        self.condition(&id, "Synced", true, "");
        id
    }

    /// Does what Kubernetes would once the Deployment's Pods are up.
    #[track_caller]
    pub(crate) fn roll_out(&self) {
        let generation = self.exists(&self.deployment()).generation();
        let counts = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
        self.patch_status(&self.deployment(), counts);
    }
}
