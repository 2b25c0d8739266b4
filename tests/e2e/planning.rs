//! `flatplane plan`. Field fault 25.

mod agreement;
mod edits;

use std::{fs, process::Command, sync::Arc};

use flatplane_object::Object;
use serde_json::Value;

use crate::harness::*;

/// Not the shared one, since some plans run every composite of their cluster.
static PLANE: Common<(Arc<Plane>, Engine)> = Common::new(|| {
    let plane = Plane::start("planning");
    let engine = plane.engine(&[]);
    (plane, engine)
});

/// A corner with the composites `App` and `Part`, which both have [`MIRROR`] for their pipeline.
fn world(name: &str) -> World {
    let world = World::on(&PLANE.get().0, name);
    for kind in ["App", "Part"] {
        world.define(kind, "Namespaced");
        world.compose(kind, [python("script", MIRROR)]);
    }
    world
}

/// The exit status of `plan` for these objects, with the kubeconfig in `dir`, and all that it printed.
pub(crate) fn plan_in(dir: &std::path::Path, objects: &[Object], flags: &[&str]) -> (i32, String) {
    let file = dir.join(format!("edit-{:08x}.yaml", fastrand::u32(..)));
    let documents: Vec<String> = objects.iter().map(|it| flatplane_object::yaml::to_string(it.as_value())).collect();
    fs::write(&file, documents.join("---\n")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    command.args(["plan", "--kubeconfig=kubeconfig", "-f"]).arg(file).args(flags).current_dir(dir);
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn plan(objects: &[Object], flags: &[&str]) -> (i32, String) {
    plan_in(&PLANE.get().0.dir, objects, flags)
}

fn plan_json(objects: &[Object]) -> Value {
    let (_, output) = plan(objects, &["--output=json"]);
    serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"))
}

/// The composite of this kind and name, with these children.
fn composite(world: &World, kind: &str, name: &str, children: Value) -> Object {
    let mut composite = Object::new(&world.id(kind, name));
    composite.set(&["spec", "children"], children);
    composite
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let (world, dir) = (world("full-disk"), &PLANE.get().0.dir);
    fs::write(dir.join("full-disk.json"), composite(&world, "App", "a", serde_json::json!({})).as_value().to_string())
        .unwrap();
    for arguments in [&["plan", "-f", "full-disk.json"][..], &["adopt", "--check", "--timeout=5s"]] {
        let mut command = Command::new(binary());
        command.args(arguments).arg("--kubeconfig=kubeconfig").current_dir(dir);
        let output = command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert!(!output.status.success());
        assert_mentions(&String::from_utf8(output.stderr).unwrap(), &["cannot write the output"]);
    }
}
