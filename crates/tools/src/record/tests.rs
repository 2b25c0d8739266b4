use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use fastrand::Rng;
use flatplane_api::composition::Step;
use flatplane_compose::names::KEY_ANNOTATION;
use flatplane_function::{Ready, Request, Resource, SecretData, State};
use flatplane_object::{Map, Object, object};
use serde_json::{Value, json};

use super::{read, save};

#[rustfmt::skip]
const PIECES: [&str; 36] = [
    "a", "name", "on", "null", "~", "0755", "1e3", "2024-01-01", "<<", "=", "<withheld>", "../", "/", " ", "\n", "\r\n",
    "\t", "\n---\n", "...", ": ", " #", "- ", "'", "\"", "\\", "{", "*", "é", "🦀", "\0", "\u{7f}", "\u{85}", "\u{2028}",
    "\u{feff}", "\u{ffff}", "a rather long run of words that a printer will want to fold at some space or other",
];

struct Maker(Rng);

impl Maker {
    fn text(&mut self) -> String {
        (0..self.0.usize(..4)).map(|_| self.0.choice(PIECES).unwrap()).collect()
    }

    fn some<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Option<T> {
        self.0.bool().then(|| make(self))
    }

    fn named<T>(&mut self, make: impl Fn(&mut Self) -> T) -> BTreeMap<String, T> {
        (0..self.0.usize(..3)).map(|_| (self.text(), make(self))).collect()
    }

    fn value(&mut self, depth: usize) -> Value {
        match self.0.usize(..if depth == 0 { 5 } else { 7 }) {
            0 => json!(self.some(|maker| maker.0.bool())),
            1 => self.0.i64(..).into(),
            2 => self.0.choice([0.1, -2.5e-9, 1e300, 123_456.789]).into(),
            3 | 4 => self.text().into(),
            5 => (0..self.0.usize(..3)).map(|_| self.value(depth - 1)).collect(),
            _ => self.map(depth - 1).into(),
        }
    }

    fn map(&mut self, depth: usize) -> Map {
        self.named(|maker| maker.value(depth)).into_iter().collect()
    }

    fn object(&mut self) -> Arc<Object> {
        let (name, spec) = (self.text(), self.map(2));
        Arc::new(object! {"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": name}, "spec": spec})
    }

    fn secrets(&mut self) -> SecretData {
        SecretData(self.named(|maker| if maker.0.bool() { maker.text().into() } else { vec![0xff, maker.0.u8(..)] }))
    }

    fn observed(&mut self) -> Resource {
        Resource { object: self.object(), connection_details: self.secrets(), ready: Ready::Unspecified }
    }

    fn desired(&mut self) -> Resource {
        Resource { ready: self.0.choice([Ready::Unspecified, Ready::True, Ready::False]).unwrap(), ..self.observed() }
    }

    fn request(&mut self) -> Request {
        let observed = self.named(Self::observed).into_iter().map(|(key, mut child)| {
            let key = format!("k{key}");
            Arc::make_mut(&mut child.object).set(&["metadata", "annotations", KEY_ANNOTATION], key.as_str());
            (key.as_str().into(), child)
        });
        let desired = self.named(Self::desired).into_iter().map(|(key, child)| (key.as_str().into(), child));
        let objects = |maker: &mut Self| maker.named(Self::object).into_values().collect();
        Request {
            tag: Default::default(),
            observed: Arc::new(State { composite: Some(self.observed()), resources: observed.collect() }),
            desired: State { composite: self.some(Self::desired), resources: desired.collect() },
            input: self.some(Self::object),
            context: self.some(|maker| maker.map(2)),
            credentials: self.named(Self::secrets),
            required_resources: self.named(objects),
            extra_resources: self.named(objects),
            required_schemas: self.named(|maker| maker.some(|maker| Arc::new(maker.map(2).into()))),
        }
    }
}

fn step(name: &str) -> Step {
    let secret = json!({"namespace": "n", "name": "s"});
    let credentials = ["", "a"].map(|name| json!({"name": name, "source": "Secret", "secretRef": secret}));
    object! {"step": name, "functionRef": {"name": "f"}, "credentials": credentials}.decode().unwrap()
}

fn plain(name: &str) -> Request {
    let composite = object! {"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": name}};
    Request {
        observed: Arc::new(State { composite: Some(composite.clone().into()), ..State::default() }),
        credentials: [("a".to_owned(), SecretData([("token".to_owned(), b"hunter22".into())].into()))].into(),
        required_resources: [(name.to_owned(), vec![Arc::new(composite.clone())])].into(),
        required_schemas: [(name.to_owned(), Some(Arc::new(composite)))].into(),
        ..Request::default()
    }
}

fn everything_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [everything_in(&path), vec![path]].concat()).collect()
}

#[test]
fn any_request_is_read_as_it_was_saved() {
    for seed in 0..500 {
        let (dir, sent) = (tempfile::tempdir().unwrap(), Maker(Rng::with_seed(seed)).request());
        let folder = save(dir.path(), &step("s"), &Object::default(), &sent).unwrap();
        let (_, got) = read(&folder).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let parts = |it: Request| {
            let required = (it.required_resources, it.extra_resources, it.required_schemas);
            (it.observed, it.desired, it.input, it.context, it.credentials, required)
        };
        assert_eq!(parts(got), parts(sent), "seed {seed}");
    }
}

#[test]
fn concurrent_callers_and_later_runs_each_get_a_number_of_their_own() {
    let dir = tempfile::tempdir().unwrap();
    let save = |name: &str| save(dir.path(), &step("s"), &Object::default(), &plain(name)).unwrap();
    std::thread::scope(|scope| {
        for name in ["a", "a", "b", "c"] {
            scope.spawn(move || (0..10).for_each(|_| drop(save(name))));
        }
    });
    let folders: BTreeSet<_> = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    let numbers = folders.iter().map(|folder| folder.file_name().unwrap().to_str().unwrap()[..5].parse().unwrap());
    assert_eq!(numbers.collect::<Vec<u32>>(), Vec::from_iter(1..=40));
    fs::remove_dir_all(folders.first().unwrap()).unwrap();
    assert_eq!(save("a"), dir.path().join("00041-app-a-s"));
}

#[test]
fn files_are_private_and_stay_in_their_folder_whatever_the_names() {
    for name in ["../../out", "/", "..", "a\0b", &"é".repeat(300)] {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("calls");
        let folder = save(&dir, &step(name), &Object::default(), &plain(name)).unwrap();
        assert_eq!(folder.parent(), Some(&*dir));
        for path in everything_in(root.path()) {
            assert!(path == dir || path.starts_with(&folder), "{path:?}");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    }
}

#[test]
fn a_failed_save_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let files = [("a".into(), String::new()), ("a/b".into(), String::new())];
    super::folder::create(dir.path(), "label", &files).unwrap_err();
    let error = save(dir.path(), &step("s"), &Object::default(), &Request::default()).unwrap_err();
    assert!(error.to_string().contains("no observed composite"), "{error}");
    assert_eq!(everything_in(dir.path()), Vec::<PathBuf>::new());
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_no_secret() {
    let secret =
        |fields: &str| format!("{{apiVersion: v1, kind: Secret, metadata: {{namespace: 'n', name: s}}, {fields}}}");
    for (file, text, fault) in [
        ("call.yaml", "format: 2\nnews: 1", "format 2"),
        ("call.yaml", "", "missing field `format`"),
        ("call.yaml", "format: 1\nrequiredResources: {a: ../composite.yaml}", "not the name of a file in required/"),
        ("desired.yaml", "resources: {a: {resource: {}, redy: true}}", "unknown field `redy`"),
        ("desired.yaml", "a: [", "desired.yaml:"),
        ("context.yaml", "[]", "expected a mapping"),
        ("composite.yaml", "", "holds no Kubernetes object"),
        ("composition.yaml", "", "holds no Composition"),
        ("connection-details.yaml", "composite: {pin: 2222}", "composite.pin: expected text in quotes"),
        ("connection-details.yaml", "composite: {pin: {base64: 2222!}}", "\"pin\" is not base64"),
        ("credentials.yaml", "", "lacks Secret n/s, for credential \"a\""),
        ("credentials.yaml", &secret("stringData: {pin: 2222}"), "stringData[pin] is not text"),
        ("schemas/1-a.json", "{}", "must hold one schema"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let folder = save(dir.path(), &step("s"), &Object::default(), &plain("a")).unwrap();
        fs::write(folder.join(file), text).unwrap();
        let error = read(&folder).unwrap_err().to_string();
        assert!(error.contains(file) && error.contains(fault) && !error.contains("2222"), "{error}");
        fs::remove_file(folder.join(file)).unwrap();
        assert!(read(&folder).unwrap_err().to_string().contains(file));
    }
}
