//! libFuzzer for the target that `FLATPLANE_FUZZ_TARGET` names, whose seeds it first writes to `corpus`. With none
//! named, it lists the targets. `scripts/fuzz` builds and runs it.
#![no_main]
#![allow(clippy::expect_used, reason = "a fuzzer fails by panicking")]

use std::{env, fs, panic, process, sync::LazyLock};

use flatplane_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FLATPLANE_FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0)
    };
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn prepare() {
    // libFuzzer's hook aborts even at a panic that is caught, as those of the CEL library are.
    drop(panic::take_hook());
    for (index, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(format!("corpus/seed-{index}"), seed).expect("the folder `corpus` can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| (TARGET.run)(input));
