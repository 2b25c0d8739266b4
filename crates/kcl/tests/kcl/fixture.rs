//! A loader with a cache of its own, and short ways to use it.

use std::{fs, path::Path, sync::LazyLock, time::Duration};

use flatplane_function::Source;
use flatplane_kcl::{
    Evaluator, Files, Kcl, Loaded, Login, Settings, Spec, eval,
    oci::{Client, Policy},
};
use flatplane_test_support::registry::{Module, PASSWORD, USERNAME};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Loader {
    pub(crate) kcl: Kcl,
    pub(crate) cache: TempDir,
}

/// No test may reach the real default registry.
static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings { default_registry: "127.0.0.1:0".into(), ..Settings::default() });

impl Loader {
    pub(crate) fn new(policy: Policy) -> Self {
        Self::with(policy, SETTINGS.clone())
    }

    pub(crate) fn of_files(files: Files) -> Self {
        Self::with(eager(), Settings { files, ..SETTINGS.clone() })
    }

    pub(crate) fn with(policy: Policy, settings: Settings) -> Self {
        Self::over(TempDir::new().unwrap(), policy, settings)
    }

    /// Another process, as it were, with the same cache.
    pub(crate) fn restart(self, policy: Policy) -> Self {
        Self::over(self.cache, policy, SETTINGS.clone())
    }

    fn over(cache: TempDir, policy: Policy, settings: Settings) -> Self {
        let evaluator = Evaluator::new(eval::Settings::for_tests());
        Self { kcl: Kcl::new(Client::new(policy, cache.path()), evaluator, settings), cache }
    }

    pub(crate) async fn load(&self, spec: &Spec) -> (Vec<Source>, Result<Loaded, String>) {
        let (kcl, spec) = (self.kcl.clone(), spec.clone());
        let (sources, loaded) = tokio::spawn(async move { kcl.load(&spec).await }).await.unwrap();
        (sources, loaded.map_err(|error| error.to_string()))
    }

    pub(crate) async fn sources(&self, spec: &Spec) -> Vec<Source> {
        let (sources, loaded) = self.load(spec).await;
        loaded.unwrap();
        sources
    }

    pub(crate) async fn run(&self, spec: &Spec) -> Result<Value, String> {
        let loaded = self.load(spec).await.1?;
        let output = self.kcl.evaluator().run(&loaded.program, &loaded.options).await;
        Ok(flatplane_object::yaml::parse(&output.map_err(|error| error.to_string())?.yaml).unwrap())
    }

    /// The program's variable `v`.
    pub(crate) async fn v(&self, spec: &Spec) -> Value {
        self.run(spec).await.unwrap()["v"].clone()
    }

    /// Asserts that loading fails with all of these texts, and returns the whole message.
    pub(crate) async fn refuses(&self, spec: &Spec, texts: &[&str]) -> String {
        let error = self.load(spec).await.1.expect_err("it was loaded");
        texts.iter().for_each(|text| assert!(error.contains(text), "{text:?} is not in: {error}"));
        error
    }

    /// Asserts that no name and no content in the cache has this text.
    pub(crate) fn never_stored(&self, secret: &str) {
        for path in glob::glob(&format!("{}/**/*", self.cache.path().display())).unwrap().flatten() {
            let content = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
            assert!(!content.contains(secret) && !path.to_string_lossy().contains(secret), "{}", path.display());
        }
    }
}

/// Looks every name up again at each load.
pub(crate) fn eager() -> Policy {
    Policy { recheck: Duration::ZERO, ..Policy::default() }
}

pub(crate) fn spec(source: impl Into<String>) -> Spec {
    Spec { source: source.into(), ..Spec::default() }
}

pub(crate) fn insecure(source: impl Into<String>) -> Spec {
    Spec { allow_insecure_source: true, ..spec(source) }
}

/// Inline code that puts out the `v` of one dependency.
pub(crate) fn depending_on(dependency: &str) -> Spec {
    Spec { dependencies: format!("lib = {dependency}"), ..spec("import lib\nv = lib.v") }
}

pub(crate) fn login(url: &str) -> Option<Login> {
    Some(Login { url: url.into(), username: USERNAME.into(), password: PASSWORD.into() })
}

pub(crate) fn manifest(name: &str, version: &str, dependencies: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\n[dependencies]\n{dependencies}\n")
}

pub(crate) fn module(name: &str, dependencies: &str, code: &str) -> Module {
    Module::new(&[("kcl.mod", &manifest(name, "1.0.0", dependencies)), ("main.k", code)])
}

pub(crate) fn write(folder: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), content).unwrap();
    }
}

pub(crate) async fn until_moved(source: &Source) {
    let moved = source.moved.clone().expect("it can move");
    tokio::time::timeout(Duration::from_secs(60), moved).await.expect("the move was not noticed");
}
