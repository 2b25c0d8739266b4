//! Swapping with Crossplane. Each test needs a cluster of its own.

mod census;
mod checking;
mod recording;
mod release;
mod scene;

use self::{
    census::Census,
    release::{Chart, Release},
    scene::Scene,
};
use super::{node::*, packages::*};
use crate::harness::*;

/// Swaps to Flatplane, of which the check has said that it writes nothing.
fn take_over(scene: &Scene, swap: impl FnOnce()) {
    std::sync::LazyLock::force(&checking::READER);
    let before = Census::when_quiet();
    checking::finds_nothing(scene);
    swap();
    release::wait_until_all_is_reconciled(Chart::Ours);
    let after = Census::when_quiet();
    after.assert_same_workloads(&before);
    after.assert_only_installed(&before);
    scene.a_dropped_field_is_removed();
}

fn give_back(scene: &Scene, swap: impl FnOnce()) {
    let before = Census::when_quiet();
    swap();
    release::wait_until_all_is_reconciled(Chart::Peer);
    Census::when_quiet().assert_same_workloads(&before);
    scene.a_dropped_field_is_removed();
}

#[test]
#[ignore = "needs real Pods, CROSSPLANE_BINARY and CROSSPLANE_SOURCE: scripts/test-pods"]
fn live() {
    let (empty, release) = (Census::take(), Release::with_peer());
    let scene = Scene::publish();
    release.upgrade(Chart::Peer);
    scene.create();
    recording::save(&Census::when_quiet(), &empty);

    take_over(&scene, || release.upgrade(Chart::Ours));
    give_back(&scene, || release.roll_back());

    // Only what kubectl has applied can be pruned.
    give_back(&scene, || release.apply_and_prune(Chart::Peer));
    take_over(&scene, || release.apply_and_prune(Chart::Ours));
    KUBE.exists(&release::own_role());
    give_back(&scene, || release.apply_and_prune(Chart::Peer));
    KUBE.gone(&release::own_role());
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn recorded() {
    let scene = Scene::publish();
    recording::restore(&scene);
    take_over(&scene, || Release::alone().upgrade(Chart::Ours));

    // A function's Pod has stayed, although a built-in could stand in, and goes once it is asked to.
    let function = package("Function", scene::REPLACEABLE);
    ready_pods(&label(&function), 1);
    KUBE.patch(&function, serde_json::json!({"metadata": {"annotations": {"flatplane.dev/builtin": "true"}}}));
    KUBE.condition(&function, "Healthy", true, "built in");
    until(
        || KUBE.list(&scene::deployment(), Some(SYSTEM), ""),
        |all| all.iter().all(|deployment| !deployment.name().starts_with(scene::REPLACEABLE)),
    );
    scene.a_dropped_field_is_removed();
}
