//! The solver on a table of cases, and on random worlds that it must bring to rest.

use std::collections::{BTreeMap, BTreeSet};

use flatplane_api::lock::{Dependency, PackageType};
use flatplane_object::yaml;
use serde::Deserialize;

use super::*;
use crate::lock::choice::Offer;

const TAGS: [&str; 9] = ["latest", "v1", "v1.0.0", "v1.10.0", "v1.2.0", "v2.0.0", "v2.1.0", "v2.2", "v3.0.0-rc.1"];

type Wants = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    gates: String,
    lock: BTreeMap<String, Wants>,
    packages: BTreeMap<String, String>,
    moves: Vec<String>,
    problems: Problems,
}

fn with_digests(text: &str) -> String {
    ["a", "b", "d"]
        .iter()
        .fold(text.to_owned(), |text, hex| text.replace(&format!("#{hex}"), &format!("sha256:{}", hex.repeat(64))))
}

fn image(short: &str) -> Image {
    Image::parse(&format!("r.io/{}", with_digests(short)))
}

fn name(source: &str) -> String {
    source.trim_start_matches("r.io/").to_owned()
}

fn entry(image: &Image, wants: &Wants) -> Entry {
    let ((source, version), r#type) = (image.entry_fields(), Some(PackageType::Provider));
    let dependency = |(package, constraints): (&String, &String)| Dependency {
        package: format!("r.io/{package}"),
        api_version: None,
        kind: None,
        r#type,
        constraints: with_digests(constraints),
    };
    let dependencies = wants.iter().map(dependency).collect();
    Entry { name: name(&image.source), api_version: None, kind: None, r#type, source, version, dependencies }
}

/// One pass over `entries`, each of which has a package of its name unless `packages` has.
fn solve(entries: &[Entry], mut packages: BTreeMap<String, Image>, gates: &str) -> (Vec<Image>, Problems) {
    let id = |name: &str| PackageKind::Provider.kind().named(name);
    let member = |entry: &Entry| {
        let settled = *packages.entry(entry.name.clone()).or_insert(entries::image(entry)) == entries::image(entry);
        Member { entry: entry.clone(), package: Some(id(&entry.name)), settled }
    };
    let members: Vec<Member> = entries.iter().map(member).collect();
    let package =
        |(name, image): (String, Image)| Package { id: id(&name), image, deleting: false, skips_resolution: false };
    let gates = Gates { upgrades: !gates.is_empty(), downgrades: gates == "down" };
    let Assessment { mut problems, questions } =
        assess(&members, &Vec::from_iter(packages.into_iter().map(package)), gates);
    let offer = Offer { tags: TAGS.map(Into::into).into(), refused: [(with_digests("#d"), "unknown".into())].into() };
    let mut moves = Vec::new();
    for question in questions {
        let choice = question.choose(&offer, gates);
        moves.extend(choice.image);
        problems.extend(choice.problem.map(|why| (question.source, why)));
    }
    (moves, problems.into_iter().map(|(source, why)| (name(&source), why)).collect())
}

#[test]
fn the_table_holds() {
    let cases: BTreeMap<String, Case> =
        serde_json::from_value(yaml::parse(include_str!("cases.yaml")).unwrap()).unwrap();
    for (title, case) in cases {
        let entries: Vec<Entry> = case.lock.iter().map(|(short, wants)| entry(&image(short), wants)).collect();
        let packages = case.packages.iter().map(|(name, short)| (name.clone(), image(short))).collect();
        let (moves, problems) = solve(&entries, packages, &case.gates);
        assert_eq!(moves, Vec::from_iter(case.moves.iter().map(|short| image(short))), "{title}");
        assert!(problems.keys().eq(case.problems.keys()), "{title}: {problems:?}");
        assert!(
            problems.values().zip(case.problems.values()).all(|(why, part)| why.contains(part)),
            "{title}: {problems:?}"
        );
    }
}

#[test]
fn only_packages_can_be_wanted() {
    let mut wanter = entry(&image("a:v1.0.0"), &[("x".to_owned(), "*".to_owned())].into());
    for (api_version, kind) in
        [("v1", "Secret"), ("example.org/v1", "Provider"), ("pkg.crossplane.io/v1", "ProviderRevision")]
    {
        for dependency in &mut wanter.dependencies {
            (dependency.api_version, dependency.kind) = (Some(api_version.into()), Some(kind.into()));
        }
        let (moves, problems) = solve(std::slice::from_ref(&wanter), BTreeMap::new(), "");
        assert!(moves.is_empty() && problems.values().any(|why| why.contains("its kind must be")), "{kind}");
    }
}

/// What the package `p{index}` wants at a version: some of the later ones, so that there is no cycle.
fn random_wants(seed: u64, image: &Image) -> Wants {
    const CONSTRAINTS: [&str; 10] = ["*", ">=1", ">=1.2", ">=2", "<2", "~1.2", ">=9", "#a", "#d", "junk"];
    let mut random = fastrand::Rng::with_seed(
        image.to_string().bytes().fold(seed, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte)),
    );
    let later = (0..7).map(|index| format!("p{index}")).filter(|other| *other > name(&image.source));
    later.filter_map(|other| Some((other, (*CONSTRAINTS.get(random.usize(..24))?).to_owned()))).collect()
}

#[test]
fn random_worlds_come_to_rest_and_every_fault_has_a_reason() {
    let mut moved = 0;
    for (seed, gates) in (0..90).zip(["", "up", "down"].into_iter().cycle()) {
        let enter = |image: &Image| entry(image, &random_wants(seed, image));
        let mut lock: Vec<Entry> =
            ["p0:v1.0.0", "p1:v1.0.0", "p4:v1.10.0"].iter().map(|short| enter(&image(short))).collect();
        let problems = (0..50).find_map(|_| {
            let (moves, problems) = solve(&lock, BTreeMap::new(), gates);
            check_pass(&lock, &moves, gates, seed);
            lock.retain(|entry| moves.iter().all(|to| to.source != entries::image(entry).source));
            lock.extend(moves.iter().map(enter));
            moved += moves.len();
            moves.is_empty().then_some(problems)
        });
        let problems = problems.expect("it never comes to rest");
        let met =
            |want: &Want| lock.iter().map(entries::image).any(|has| has.source == want.source && want.allows(&has));
        for want in lock.iter().flat_map(Want::all) {
            assert!(met(&want) || problems.contains_key(&name(&want.source)), "seed {seed}: {want:?}");
        }
        let healthy = lock.iter().all(|entry| Graph::new(&lock).judge(entry, |_| None).problem.is_none());
        assert_eq!(healthy, problems.is_empty(), "seed {seed}: {problems:?}");
    }
    assert!(moved > 60, "the worlds are too tame: {moved}");
}

fn check_pass(lock: &[Entry], moves: &[Image], gates: &str, seed: u64) {
    assert_eq!(BTreeSet::from_iter(moves.iter().map(|to| &to.source)).len(), moves.len(), "seed {seed}");
    for to in moves {
        let Some(from) = lock.iter().map(entries::image).find(|from| from.source == to.source) else { continue };
        let descends = from.version().zip(to.version()).is_some_and(|(from, to)| to.precedence(&from).is_lt());
        assert!(gates == "down" || (gates == "up" && !descends), "seed {seed}: {from} to {to}");
        let mut wants = lock.iter().flat_map(Want::all).filter(|want| want.source == to.source);
        assert!(wants.all(|want| !want.allows(&from) || want.allows(to)), "seed {seed}: {to} breaks somebody");
    }
    // Neither the order of the entries, nor a package that wants the impossible of all the others, changes a thing.
    let impossible =
        (0..7).zip([">=9", "#d", "junk"].into_iter().cycle()).map(|(index, text)| (format!("p{index}"), text.into()));
    let mut disturbed = lock.to_vec();
    disturbed.push(entry(&image("offender:v1.0.0"), &impossible.collect()));
    fastrand::Rng::with_seed(seed).shuffle(&mut disturbed);
    assert_eq!(solve(&disturbed, BTreeMap::new(), gates).0, moves, "seed {seed}");
    // Nor is anything installed twice while it is being pulled.
    let pulling = moves.iter().map(|to| (name(&to.source), to.clone())).collect();
    assert!(
        solve(lock, pulling, gates).0.iter().all(|again| moves.iter().all(|to| to.source != again.source)),
        "seed {seed}"
    );
}
