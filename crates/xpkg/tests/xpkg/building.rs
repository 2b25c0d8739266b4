//! From a folder to a file, and from there through a registry back to a package.

use std::{fs, path::Path};

use flatplane_oci::{Access, Reference};
use flatplane_test_support::{
    package::{Layer, Package},
    registry::Guard,
};
use flatplane_xpkg::build::{Recipe, build, read_file, write_file};
use tempfile::TempDir;

use crate::{FUNCTION, World, assert_fails};

const CONFIGURATION: &str = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Configuration, metadata: {name: net}}";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn recipe(root: &Path, ignore: &[&str]) -> Recipe {
    let ignore = ignore.iter().map(ToString::to_string).collect();
    Recipe { root: root.to_owned(), examples: root.join("apis/../examples"), ignore, runtime: None }
}

fn composition(name: &str) -> String {
    format!("apiVersion: apiextensions.crossplane.io/v1\r\nkind: Composition\r\nmetadata: {{name: {name}}}")
}

#[tokio::test]
async fn a_folder_becomes_the_same_package_each_time() {
    let [a, b, c] = ["a", "b", "c"].map(composition);
    let files = [
        ("crossplane.yaml", CONFIGURATION),
        ("apis.yml", &c),
        ("apis/z/b.yaml", &b),
        ("apis/a.yaml", &a),
        ("apis/empty.yaml", ""),
        ("README.md", "# Net"),
        (".github/ci.yaml", "on: push"),
        ("examples/net.yaml", "{apiVersion: example.org/v1, kind: Net}"),
    ];
    let file = || {
        let (folder, mut file) = (folder(&files), Vec::new());
        write_file(&build(recipe(folder.path(), &["./.github/*"])).unwrap().image, &mut file).unwrap();
        file
    };
    assert_eq!(file(), file());
    let image = read_file("net.xpkg", file().as_slice()).unwrap();
    let roles: Vec<_> = image.layers.iter().map(|layer| layer.annotations["io.crossplane.xpkg"].as_str()).collect();
    assert_eq!(roles, ["base", "upbound"]);

    let world = World::new(Guard::Plain).await;
    world.client().push(&world.name("net:v1").parse().unwrap(), &image, &Access::default()).await.unwrap();
    let package = world.get("net:v1").await.unwrap();
    assert_eq!(package.objects().map(|it| it.unwrap().name().to_owned()).collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_runtime_is_kept_but_not_a_package_inside_it() {
    let world = World::new(Guard::Plain).await;
    let (client, access) = (world.client(), Access::default());
    let old = Package::new(CONFIGURATION).layer(Layer::default().file("app", 0o755, "code")).entrypoint(&["/app"]);
    let digest = old.push(&world.registry, "app", "old").await.parse().unwrap();
    let reference: Reference = world.name("app:v1").parse().unwrap();
    let runtime = Some(client.artifact(&reference, &digest, &access).await.unwrap());
    let folder = folder(&[("crossplane.yaml", FUNCTION)]);
    let native = build(Recipe { runtime, ..recipe(folder.path(), &[]) }).unwrap().image;
    let mut foreign = native.clone();
    foreign.config.data = r#"{"os": "linux", "architecture": "s390x"}"#.into();

    let digest = client.push_index(&reference, &[foreign, native], &Default::default(), &access).await.unwrap();
    assert_eq!(world.get("app:v1").await.unwrap().meta.name, "app");
    let image = client.image(&reference, &digest, &access).await.unwrap();
    assert_eq!(image.config.entrypoint, ["/app"]);
    assert_eq!(fs::read(image.root.path().join("app")).unwrap(), b"code");
}

#[test]
fn errors_name_the_file() {
    let refused = |files: &[(&str, &str)], ignore: &[&str], why| {
        assert_fails(build(recipe(folder(files).path(), ignore)), why);
    };
    let meta = ("crossplane.yaml", FUNCTION);
    refused(&[], &[], "it has no Configuration, Function or Provider");
    refused(&[meta, ("c.yaml", &composition("c"))], &[], "c.yaml:1: a Function cannot hold a Composition");
    refused(&[meta, ("a/b/ci.yml", "on: push")], &["a/**"], "ci.yml:1: this object needs an apiVersion");
    refused(&[meta, ("examples/e.yaml", "a: b\nc: d: e")], &[], "e.yaml:2:");
    refused(&[("a.yaml", &FUNCTION.replace("app", ""))], &[], "its Function has no metadata.name");
    refused(&[meta], &["[a"], "--ignore [a");
    let top = folder(&[("examples/app/crossplane.yaml", FUNCTION)]);
    let among_examples = Recipe { root: top.path().join("examples/app"), ..recipe(top.path(), &[]) };
    assert_fails(build(among_examples), "all of it would count as examples");
    assert_fails(read_file("x.xpkg", &b"text"[..]), "x.xpkg: cannot unpack");
    let other = Layer::default().file("index.json", 0o644, "{}").archive();
    assert_fails(read_file("x.xpkg", other.as_slice()), "x.xpkg: it has no manifest.json");
}
