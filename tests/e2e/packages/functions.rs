//! Functions that change between a built-in and their image.

use flatplane_api::{image_config, package::PackageKind::Function};

use super::*;

#[test]
fn a_function_moves_from_built_in_to_its_image_and_back() {
    let shop = Shop::new(Function, "moving");
    let pulled = shop.push("v0.7.0", json!({}), &[shop.crd("Input")]);
    install_through_a_mirror(&shop, "function-auto-ready", "v0.7.0");
    shop.condition(&shop.id(), "Healthy", true, "built in");
    let built_in =
        Function.revision_kind().named(shop.exists(&shop.id()).text(&["status", "currentRevision"]).unwrap());
    shop.condition(&built_in, "RevisionHealthy", true, "");
    assert!(!block_on(shop.registry.requests()).iter().any(|line| line.contains("GET") && line.contains("/moving/")));

    let annotate =
        |value| shop.patch(&shop.id(), json!({"metadata": {"annotations": {"flatplane.dev/builtin": value}}}));
    annotate(json!("false"));
    shop.has_revisions(&[(&built_in, 1, "Inactive"), (&pulled, 2, "Active")]);
    let deployment = Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), &pulled.name);
    shop.wait_for(&deployment, "/spec/template/spec/containers/0/image", shop.image("v0.7.0"));
    shop.unhealthy("the real image is needed because the annotation");
    shop.wait_for(&shop.id(), "/status/appliedImageConfigRefs", json!([{"name": "moving", "reason": "RewriteImage"}]));
    assert_eq!(shop.get(&id_of(&shop.crd("Input"))), None);

    annotate(Value::Null);
    shop.condition(&shop.id(), "Healthy", true, "built in");
    shop.gone(&deployment);
    shop.condition(&pulled, "RuntimeHealthy", true, "");
    shop.has_revisions(&[(&built_in, 1, "Inactive"), (&pulled, 2, "Active")]);
}

#[cfg(target_os = "linux")]
#[test]
fn where_kcl_cannot_be_confined_its_real_image_runs_and_the_function_says_why() {
    use std::env::consts::ARCH;

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, apply_filter};

    let (plane, registry) = (Plane::start("packages-unconfined"), block_on(Registry::start(Guard::Plain)));
    let shop = Shop { plane, registry: &registry, kind: Function, name: "unconfined" };
    // A filter holds for one thread, and for the processes that it starts.
    let without_landlock = || {
        let (calls, missing) =
            ([(libc::SYS_landlock_create_ruleset, vec![])], SeccompAction::Errno(libc::ENOSYS as u32));
        let filter = SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, ARCH.try_into().unwrap());
        apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        engine(&shop.plane, &registry, "cache", &[])
    };
    let _engine = std::thread::scope(|scope| scope.spawn(without_landlock).join().unwrap());

    let pulled = shop.push("v0.12.2", json!({}), &[]);
    install_through_a_mirror(&shop, "function-kcl", "v0.12.2");
    let deployment = Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), &pulled.name);
    shop.wait_for(&deployment, "/spec/template/spec/containers/0/image", shop.image("v0.12.2"));
    shop.unhealthy("the real image is needed because KCL programs cannot be confined here");
}

/// Installs a release of a function that is built in, whose image would come from the shop's registry.
fn install_through_a_mirror(shop: &Shop<'_>, name: &str, tag: &str) {
    let published = format!("xpkg.crossplane.io/crossplane-contrib/{name}:");
    let mut mirror = Object::new(&image_config::kind().named(shop.name));
    mirror.set(&["spec"], json!({"matchImages": [{"prefix": published}], "rewriteImage": {"prefix": shop.image("")}}));
    shop.apply(&mirror);
    let mut function = Object::new(&shop.id());
    function.set(&["spec", "package"], format!("{published}{tag}"));
    shop.apply(&function);
}
