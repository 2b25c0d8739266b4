//! What is made of an image's layers and of its package.yaml.

use flatplane_api::package::PackageKind;
use flatplane_object::Id;
use flatplane_test_support::{
    package::{Layer, Package},
    registry::Guard,
};
use flatplane_xpkg::{Dependency, Result, has_capability, names};

use crate::{FUNCTION, World, assert_fails};

fn describe(package: flatplane_xpkg::Package) -> Result<String> {
    let meta = &package.meta;
    meta.check_crossplane()?;
    let need = |Dependency { package, api_version, kind, r#type, constraints }: &Dependency| match (api_version, kind) {
        (Some(version), Some(kind)) => format!("{version} {kind} {package} {constraints}"),
        _ => format!("{:?} {package} {constraints}", r#type.unwrap()),
    };
    assert_eq!(package.objects().map(|object| object.unwrap().id()).collect::<Vec<_>>(), package.ids);
    let names = |ids: &[Id]| ids.iter().map(|id| id.name.to_string()).collect::<Vec<_>>();
    let (needs, installs, skips) =
        (meta.dependencies.iter().map(need).collect::<Vec<_>>(), names(&package.ids), names(&package.misplaced));
    let (kind, name, capabilities) = (meta.kind.name(), &meta.name, &meta.capabilities);
    Ok(format!("{kind} {name} {capabilities:?} needs {needs:?} installs {installs:?} skips {skips:?}"))
}

#[tokio::test]
async fn streams_are_read_or_refused() {
    let world = World::new(Guard::Plain).await;
    for case in include_str!("streams.txt").split("=== ").skip(1) {
        let (expected, stream) = case.split_once('\n').unwrap();
        Package::new(stream).push(&world.registry, "app", "v1").await;
        let found = world.get("app:v1").await.and_then(describe).unwrap_or_else(|error| error.to_string());
        assert!(found.starts_with(expected), "{found}\n{case}");
    }
}

#[tokio::test]
async fn only_the_base_layer_is_pulled_and_only_once() {
    let world = World::new(Guard::Plain).await;
    let runtime = Layer::default().file("package.yaml", 0o644, "not this one");
    Package::new(FUNCTION).layer(runtime).push(&world.registry, "app", "v1").await;
    for _ in 0..2 {
        let meta = world.get("app:v1").await.unwrap().meta;
        meta.check_kind(PackageKind::Function).unwrap();
        assert_fails(meta.check_kind(PackageKind::Provider), "is a Function, not a Provider");
    }
    assert_eq!(world.registry.pulls().await, 1);
}

#[tokio::test]
async fn without_a_base_layer_the_topmost_file_counts() {
    let world = World::new(Guard::Plain).await;
    let file = |path, contents| Layer::default().file(path, 0o644, contents);
    let image = Package::default().layer(file("package.yaml", "old")).layer(file("./package.yaml", FUNCTION));
    let image = image.layer(file("other", ""));
    image.push(&world.registry, "app", "v1").await;
    assert_eq!(world.get("app:v1").await.unwrap().meta.name, "app");
    assert_eq!(world.registry.pulls().await, 2);

    image.layer(file(".wh.package.yaml", "")).push(&world.registry, "app", "v2").await;
    assert_fails(world.get("app:v2").await, "is not a package");
    let pulls = world.registry.pulls().await;
    assert_fails(world.get("app:v2").await, "is not a package");
    assert_eq!(world.registry.pulls().await, pulls);
}

#[tokio::test]
async fn a_broken_or_huge_layer_is_refused() {
    let world = World::new(Guard::Plain).await;
    Package::default().archive(vec![b'x'; 2000]).push(&world.registry, "app", "broken").await;
    assert_fails(world.get("app:broken").await, "damaged");

    let mut header = tar::Header::new_gnu();
    header.set_path("package.yaml").unwrap();
    header.set_size((200 << 20) + 1);
    header.set_cksum();
    Package::default().archive(header.as_bytes().to_vec()).push(&world.registry, "app", "huge").await;
    assert_fails(world.get("app:huge").await, "package.yaml is larger than the limit of 209715200");
}

#[test]
fn names_are_crossplanes() {
    let hash = "0123456789abcdef";
    assert_eq!(names::friendly_id("provider.aws", hash), "provider-aws-0123456789ab");
    assert_eq!(names::friendly_id(&"a".repeat(60), hash), format!("{}-0123456789ab", "a".repeat(50)));
    assert_eq!(names::dns_label("/Acme/my_app:v1.é-"), "cme-myapp-v1");
    assert_eq!(names::dns_label(&format!("{}-b", "a".repeat(62))), "a".repeat(62));
    for (reference, parts) in [
        ("r.io:5000/a:v1", ("r.io:5000/a", "v1")),
        ("r.io:5000/a", ("r.io:5000/a", "latest")),
        ("r.io/a@sha256:00", ("r.io/a", "sha256:00")),
        ("r.io/a:v1@sha256:00", ("r.io/a:v1", "sha256:00")),
    ] {
        assert_eq!(names::source_and_version(reference), parts);
    }
    assert!(has_capability(&["Safe_Start"], "safe-start") && !has_capability(&["safe"], "safe-start"));
}
