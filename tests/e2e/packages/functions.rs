//! Functions that change between a built-in and their image.

use flatplane_api::{image_config, package::PackageKind::Function};

use super::*;

#[test]
fn a_function_moves_from_built_in_to_its_image_and_back() {
    let shop = Shop::new(Function, "moving");
    let published = "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:";
    let mut mirror = Object::new(&image_config::kind().named("moving"));
    mirror.set(&["spec"], json!({"matchImages": [{"prefix": published}], "rewriteImage": {"prefix": shop.image("")}}));
    shop.apply(&mirror);
    let pulled = shop.push("v0.7.0", json!({}), &[shop.crd("Input")]);
    let mut function = Object::new(&shop.id());
    function.set(&["spec", "package"], format!("{published}v0.7.0"));
    shop.apply(&function);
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
