//! The benchmark's counts of requests, at a small size. Its times are not looked at.

use std::path::Path;

use flatplane_bench::{Contender, Language, Measure, Programs, Setting};

fn count(contender: Contender, language: Language, name: &str) -> impl Fn(Measure) -> f64 {
    let setting = Setting {
        language,
        composites: 12,
        samples: 2,
        rest: 1,
        no_rollout: false,
        ready_at_once: true,
        busy_provider: false,
        large_crds: 0,
        bystanders: 0,
        floor_concurrency: 4,
        floor_rollout_concurrency: 4,
        programs: Programs { flatplane: env!("CARGO_BIN_EXE_flatplane").into(), ..Programs::default() },
    };
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let figures = tokio::runtime::Runtime::new().unwrap().block_on(flatplane_bench::run(contender, &setting, &dir));
    let figures = figures.unwrap();
    move |measure| figures[&measure]
}

#[test]
fn a_composite_costs_four_writes_beside_its_children_and_a_restart_only_lists() {
    let count = count(Contender::BuiltIn, Language::PatchAndTransform, "counts");
    assert_eq!(count(Measure::WritesToReady), 14.0);
    for measure in [
        Measure::DryRunsToReady,
        Measure::DryRunsToRollOut,
        Measure::WritesAtRest,
        Measure::WritesAfterRestart,
        Measure::ReadsAfterRestart,
    ] {
        assert_eq!(count(measure), 0.0, "{measure:?}");
    }
}

#[test]
fn the_floor_is_three_writes_beside_the_children() {
    assert_eq!(count(Contender::Floor, Language::PatchAndTransform, "floor")(Measure::WritesToReady), 13.0);
}
