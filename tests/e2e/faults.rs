//! Disturbs each life cycle at each of its writes, and compares how it ends with an undisturbed run.
//!
//! A *trial* is one life cycle with one fault at one write. The trials of a *round*, one of each life cycle, run side by
//! side and share their fault, so that one kill or one pause serves them all.

mod census;
mod cycles;
mod proxy;
mod rig;

use std::{collections::BTreeMap, env};

use self::{cycles::CYCLES, proxy::Fault, rig::Rig};

fn random() -> fastrand::Rng {
    let seed = env::var("FLATPLANE_TEST_SEED").map_or(1, |seed| seed.parse().expect("FLATPLANE_TEST_SEED is a number"));
    eprintln!("FLATPLANE_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// A write for each life cycle. How many a run makes depends on races, but not by half.
fn some_writes(rig: &Rig, random: &mut fastrand::Rng) -> Vec<Option<usize>> {
    rig.usual_writes().map(|count| Some(random.usize(..count.div_ceil(2)))).collect()
}

#[test]
fn each_life_cycle_survives_each_fault_at_some_write() {
    let (mut rig, mut random) = (Rig::start("faults"), random());
    for fault in Fault::ALL {
        let writes = some_writes(&rig, &mut random);
        assert_eq!(
            rig.round(Some(fault), &writes, random.u64(..)),
            [true; CYCLES.len()],
            "{fault:?} missed at {writes:?}"
        );
    }
}

#[test]
#[ignore = "it takes long: run scripts/faults"]
fn each_life_cycle_survives_the_quick_faults_at_every_write_and_the_slow_ones_at_two() {
    let (mut rig, mut random) = (Rig::start("fault-sweep"), random());
    let chosen = env::var("FLATPLANE_TEST_FAULTS").unwrap_or_default();
    let chosen: Vec<Fault> = chosen.split_whitespace().map(Fault::named).collect();
    let mut survived: BTreeMap<Fault, [usize; CYCLES.len()]> = BTreeMap::new();
    for fault in if chosen.is_empty() { Fault::ALL.to_vec() } else { chosen } {
        let counts = survived.entry(fault).or_default();
        let mut count = |struck: &[bool]| counts.iter_mut().zip(struck).for_each(|(sum, it)| *sum += usize::from(*it));
        if fault.is_slow() {
            // One write of each life cycle's first half, and one of its second.
            let later = Vec::from_iter(rig.usual_writes().map(|count| Some(random.usize(count / 2..count))));
            for writes in [some_writes(&rig, &mut random), later] {
                count(&rig.round(Some(fault), &writes, random.u64(..)));
            }
        } else {
            // Each life cycle goes on until it ends short of the write that was to be disturbed.
            let mut writes = vec![Some(0); CYCLES.len()];
            while writes.iter().any(Option::is_some) {
                let struck = rig.round(Some(fault), &writes, random.u64(..));
                count(&struck);
                for ((next, struck), usual) in writes.iter_mut().zip(struck).zip(rig.usual_writes()) {
                    *next = next.map(|write| write + 1).filter(|write| struck || *write < usual);
                }
            }
        }
        eprintln!("{fault:?}: {counts:?}");
    }

    println!("\n| Fault | {} | All |", CYCLES.map(|cycle| cycle.name).join(" | "));
    println!("|{}", "---|".repeat(CYCLES.len() + 2));
    for (fault, counts) in &survived {
        let all: usize = counts.iter().sum();
        println!("| `{fault:?}` | {} | {all} |", counts.map(|count| count.to_string()).join(" | "));
    }
}
