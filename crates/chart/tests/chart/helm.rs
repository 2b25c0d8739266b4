//! Each chart in `charts/`, and the project's own, must render byte for byte as the real Helm renders it.
//!
//! A file there holds a chart's files, each after a line `-- PATH --`. The last, `cases`, lists what to render it with:
//! `values`, `kubeVersion` and `apiVersions`. A case with an `error` must fail in both, and here with that text.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use flatplane_chart::{Capabilities, Chart};
use flatplane_object::yaml;
use flatplane_process::conda::{self, Cache, Package};
use serde_json::{Value, json};

use crate::fixture::{RELEASE, pack};

/// The release that the crate matches.
const PINNED: Package = Package {
    platform: "linux-64",
    file_name: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    size: 14_583_884,
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &["helm"],
};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    if conda::platform() != PINNED.platform {
        return flatplane_process::find_on_path("helm").expect("no helm is pinned for this platform, or on PATH");
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(Cache::from_env().unwrap().get(&PINNED)).unwrap().join("helm")
});

fn helm(folder: &Path, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new(&*PROGRAM);
    let output = command.env_clear().env("HOME", folder).current_dir(folder).args(args).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

fn compare(archive: &[u8], cases: &Value) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("chart.tgz"), archive).unwrap();
    let chart = Chart::load(archive).unwrap();
    let mut differences = Vec::new();
    for case in cases.as_array().filter(|cases| !cases.is_empty()).unwrap() {
        let values = case["values"].as_object().cloned().unwrap_or_default();
        fs::write(folder.path().join("values.yaml"), json!(values).to_string()).unwrap();
        let mut args =
            vec!["template", RELEASE.name, "chart.tgz", "-n", RELEASE.namespace, "-fvalues.yaml", "--skip-tests"];
        let mut capabilities = Capabilities::default();
        if let Some(version) = case["kubeVersion"].as_str() {
            args.extend(["--kube-version", version]);
            capabilities = capabilities.with_kube_version(version).unwrap();
        }
        if let Some(versions) = case["apiVersions"].as_str() {
            args.extend(["--api-versions", versions]);
            capabilities = capabilities.with_api_versions(versions.split(','));
        }
        let ours = chart.render(&RELEASE, &values, &capabilities).map_err(|error| error.to_string());
        match (ours, helm(folder.path(), &args), case["error"].as_str()) {
            (Ok(ours), Ok(helms), None) if ours == helms => {}
            (Err(ours), Err(_), Some(wanted)) if ours.contains(wanted) => {}
            (Ok(ours), Ok(helms), None) => {
                let first = ours.split('\n').zip(helms.split('\n')).find(|(ours, helms)| ours != helms);
                differences.push(format!("{case}\n  ours, Helm's: {first:#?}"));
            }
            (ours, helms, _) => differences.push(format!("{case}\n  ours: {ours:?}\n  Helm's: {helms:?}")),
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn compare_file(text: &str) {
    let sections = text.split("\n-- ").skip(1).map(|section| section.split_once(" --").unwrap());
    let with_line_end = |content: &str| content.strip_prefix('\n').map_or(String::new(), |text| format!("{text}\n"));
    let sections: Vec<_> = sections.map(|(path, content)| (path, with_line_end(content))).collect();
    let ((_, cases), files) = sections.split_last().unwrap();
    let files: Vec<_> = files.iter().map(|(path, content)| (*path, content.as_str())).collect();
    compare(&pack(&files), &yaml::parse(cases).unwrap());
}

macro_rules! charts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            compare_file(include_str!(concat!("charts/", stringify!($name), ".txt")));
        }
    )*};
}

charts!(objects, functions, stream, subcharts, legacy, schema, schema_draft_7);

fn package(folder: &Path, chart: &str) -> Vec<u8> {
    let said = helm(folder, &["package", chart]).unwrap();
    fs::read(folder.join(said.trim().rsplit(": ").next().unwrap())).unwrap()
}

#[test]
fn the_projects_own_chart() {
    let folder = tempfile::tempdir().unwrap();
    let archive = package(folder.path(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/flatplane"));
    let image = json!({"repository": "registry.test/flatplane"});
    compare(&archive, &json!([{"values": {"image": image}}, {"values": {"image": image, "replicas": 3}}]));
}

#[test]
fn the_chart_that_helm_creates() {
    let folder = tempfile::tempdir().unwrap();
    helm(folder.path(), &["create", "starter"]).unwrap();
    let on = json!({"enabled": true});
    let cases = json!([{}, {"values": {"ingress": on, "autoscaling": on, "httpRoute": on, "livenessProbe": null}}]);
    compare(&package(folder.path(), "starter"), &cases);
}
