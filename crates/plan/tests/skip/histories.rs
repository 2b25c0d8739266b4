//! Seeded histories of our applies, edits to what we want, and other people's writes.

use std::{collections::BTreeMap, env};

use fastrand::Rng;
use flatplane_plan::skip::{Part, Verdict};
use futures::{StreamExt, stream};

use crate::{
    edit::edit,
    server::{Outcome, Server, Trial},
    subject::{Subject, named},
};

const STEPS: usize = 16;
const AT_ONCE: usize = 4;

pub(crate) async fn verdicts_are_sound(server: &Server, subjects: &[Subject]) {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse::<usize>().expect(name));
    let (seed, cases) = (setting("FLATPLANE_TEST_SEED", 0), setting("FLATPLANE_TEST_CASES", 2 * subjects.len()));
    let histories = (seed..seed + cases).map(|seed| history(server, &subjects[seed % subjects.len()], seed));
    let (trials, foreseen): (Vec<_>, Vec<_>) =
        stream::iter(histories).buffer_unordered(AT_ONCE).concat().await.into_iter().unzip();

    let mut counts = BTreeMap::<_, usize>::new();
    for trial in &trials {
        *counts.entry(*trial).or_default() += 1;
    }
    println!("{} applies from seed {seed}: {counts:?}", trials.len());
    if cases < subjects.len() {
        // Someone is replaying a case, and too few ran for statistics.
        return;
    }
    let count = |verdict| trials.iter().filter(|(judged, _)| *judged == verdict).count();
    for verdict in [Verdict::Unchanged, Verdict::Unsure, Verdict::Changed] {
        assert!(count(verdict) > 0, "nothing was {verdict:?}");
    }
    let writes = trials.iter().zip(foreseen).filter(|((_, outcome), _)| *outcome == Outcome::Wrote);
    let (right, wrong): (Vec<bool>, Vec<bool>) = writes.map(|(_, foreseen)| foreseen).partition(|foreseen| *foreseen);
    println!("{} estimates were exact, and {} were not", right.len(), wrong.len());
    // It knows neither what the server prunes nor the defaults inside a list that is replaced whole.
    assert!(wrong.len() * 2 < right.len(), "over a third of the estimates were off");
    let needless = trials.iter().filter(|(verdict, outcome)| *verdict == Verdict::Changed && outcome.is_needless());
    assert!(needless.count() * 25 < count(Verdict::Changed), "over 4% of changes were none");
}

async fn history(server: &Server, subject: &Subject, seed: usize) -> Vec<((Verdict, Outcome), bool)> {
    let rng = &mut Rng::with_seed(seed as u64);
    // The name puts the seed in every failure's evidence.
    let name = format!("seed-{seed}");
    let (part, sources) = (subject.part(), [&subject.desired, &subject.more]);
    let mut accepted = server.create(subject, &name).await;
    let mut trials = Vec::new();
    for _ in 0..STEPS {
        let mut desired = accepted.clone();
        for _ in 0..rng.usize(..3) {
            let their_part = if rng.u8(..4) == 0 { *rng.choice(&[Part::Main, Part::Status]).unwrap() } else { part };
            // The server may refuse what others write. That is just a quieter history.
            match rng.u8(..8) {
                0 => {
                    let base = rng.choice([&accepted, &subject.desired]).unwrap();
                    let theirs = edit(rng, &named(base, &name), &sources);
                    let _ = server.apply(rng.choice(["ann", "zoe"]).unwrap(), their_part, &theirs).await;
                }
                1 | 2 => {
                    let drifted = edit(rng, &server.get(&desired).await, &sources);
                    let _ = server.update(their_part, &drifted).await;
                }
                _ => desired = edit(rng, &desired, &sources),
            }
        }
        let Trial { verdict, outcome, foreseen, evidence } = server.trial(part, &desired).await;
        if verdict != Verdict::Unchanged && outcome.is_needless() && env::var_os("FLATPLANE_TEST_VERBOSE").is_some() {
            println!("{evidence}\n");
        }
        trials.push(((verdict, outcome), foreseen));
        if outcome != Outcome::Refused {
            accepted = desired;
        }
    }
    // Deleting a namespace is slow, and an empty one costs nothing.
    if accepted.kind().name() != "Namespace" {
        server.delete(&accepted).await;
    }
    trials
}
