//! `flatplane render` of a source function.

use std::{fs, path::Path};

use flatplane_object::yaml::read_objects;
use serde_json::json;

use super::case::*;
use crate::{harness::*, serverless::site::site};

fn render(dir: &Path, args: &[&str]) -> Result<Rendered, String> {
    let output = flatplane().arg("render").args(args).current_dir(dir).envs(own_cache(dir)).output().unwrap();
    let [text, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let objects = read_objects(text.as_bytes()).unwrap().into_iter().map(|document| document.object).collect();
    if output.status.success() { Ok(Rendered { text, objects, notes }) } else { Err(notes) }
}

#[test]
fn it_prints_what_the_controller_applies() {
    let (site, dir) = (site("rendered"), scratch("render-source"));
    let template = "{apiVersion: v1, kind: ConfigMap, data: {port: '{{ .port }}'}}";
    let bundle = site.exists(&site.bundle(json!({"resources": [{"template": template}]})));
    site.condition(&bundle.id(), "Valid", true, "");
    let function = site.exists(&site.deploy(json!({"podDisruptionBudget": {}})));
    fs::write(dir.join("f.json"), function.as_value().to_string()).unwrap();
    fs::write(dir.join("b.json"), bundle.as_value().to_string()).unwrap();

    let rendered = render(&dir, &["f.json", "b.json"]).unwrap();
    let kinds: Vec<String> = rendered.objects.iter().map(|object| object.kind().name().to_owned()).collect();
    assert_eq!(kinds, ["ConfigMap", "Service", "ConfigMap", "PodDisruptionBudget", "Deployment"]);
    for object in &rendered.objects {
        let live = site.exists(&object.id());
        let applied = site.apply(object);
        assert_eq!(["spec", "data"].map(|it| applied.get(&[it])), ["spec", "data"].map(|it| live.get(&[it])));
    }
}

#[test]
fn it_needs_no_cluster_and_names_what_is_wrong() {
    let dir = scratch("render-source-files");
    let hello = fs::read_to_string(format!("{EXAMPLES}/serverless/hello.yaml")).unwrap();
    let istio = format!("{EXAMPLES}/serverless/istio.yaml");
    fs::write(dir.join("f.yaml"), format!("{hello}  virtualService: true\n  service: {{type: NodePort}}\n")).unwrap();
    assert_mentions(&render(&dir, &["f.yaml"]).unwrap().notes, &["spec.virtualService has no effect", "type takes"]);
    let rendered = render(&dir, &["f.yaml", &istio]).unwrap();
    assert_eq!(rendered.of_kind("VirtualService")["spec"]["hosts"], json!(["hello.default.svc.cluster.local"]));
    let triggers = format!("{EXAMPLES}/serverless/triggers.yaml");
    fs::write(dir.join("p.yaml"), format!("{hello}  service: {{ports: [{{port: 80}}]}}\n")).unwrap();
    let rendered = render(&dir, &["p.yaml", &triggers]).unwrap();
    assert_eq!(
        rendered.of_kind("Ingress")["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["port"]["number"],
        80
    );
    assert_eq!(rendered.of_kind("CronJob")["spec"]["concurrencyPolicy"], "Forbid");

    fs::write(dir.join("b.yaml"), fs::read_to_string(&istio).unwrap().replace("locked:", "lock:")).unwrap();
    fs::write(dir.join("g.yaml"), hello.replace("python3.13", "cobol")).unwrap();
    fs::write(dir.join("x.yaml"), "{apiVersion: a/v1, kind: App}").unwrap();
    fs::write(dir.join("t.yaml"), hello.replace("  name", "\tname")).unwrap();
    for (args, parts) in [
        (&["f.yaml", "b.yaml"][..], &["b.yaml:", "unknown field `lock`"][..]),
        (&["t.yaml"], &["t.yaml:", "not tabs"]),
        (&["g.yaml"], &["g.yaml:1:", "cobol"]),
        (&["f.yaml", "missing.yaml"], &["cannot read missing.yaml"]),
        (&["f.yaml", "--converge"], &["only for a composite"]),
        (&["x.yaml"], &["COMPOSITION", "FUNCTIONS"]),
    ] {
        assert_mentions(&render(&dir, args).err().unwrap(), parts);
    }
}
