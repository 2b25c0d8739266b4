//! Programs and processes that misbehave harm no other, and leave nothing behind.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{self, Stdio},
    time::Duration,
};

use flatplane_kcl_eval::{Error, Evaluator, Options, Settings};
use futures::future::join_all;
use rustix::process::{Pid, Signal, kill_process};

use crate::{alone, arguments, evaluator, inline, passes, rerun, settings, text, this_executable};

/// Takes days, in little memory.
const LOOP: &str = "_r = range(1000)\n_s = 'a' * 1000000\nn = option('n')\n\
                    a = all x in _r { all y in _r { all z in _r { _s.count('aa') > 0 } } }";

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.expect("the condition never held");
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.to_owned())
}

/// The children of `parent`, each followed by its own. Those that have ended but were not collected count too.
fn descendants(parent: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = all.filter(|&pid| status(pid, "PPid:") == Some(parent.to_string()));
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}

fn ours() -> Vec<u32> {
    descendants(process::id())
}

/// Whether this process runs just the calling test, so that every child is that test's. If not, runs one that does.
fn is_alone() -> bool {
    if alone().is_none() {
        passes(&mut rerun(&this_executable(), "unused".as_ref()));
    }
    alone().is_some()
}

#[tokio::test]
async fn recursion_memory_and_output_are_told_apart_and_harm_no_later_call() {
    let evaluator = Evaluator::new(Settings { memory_limit: 256 << 20, ..settings() });
    for (code, expected, words) in [
        ("f = lambda n {\n    f(n + 1)\n}\na = f(0)", Error::Recursion, "stack of 8 MiB"),
        ("schema S:\n    s: any = S {}\na = S {}", Error::Recursion, "calls itself"),
        ("a = range(100000000000)", Error::Memory(256 << 20), "256 MiB"),
        ("a = 'a' * 100000000000", Error::Memory(256 << 20), "--kcl-memory-limit"),
        ("print('a' * 34000000)", Error::OutputTooLarge, "32 MiB"),
    ] {
        assert_eq!(evaluator.run(&inline(code), &Options::default()).await, Err(expected.clone()), "{code}");
        assert!(expected.to_string().contains(words), "{expected}");
        let next = arguments(&[("a", words)]);
        assert!(evaluator.run(&inline("a = option('a')"), &next).await.unwrap().yaml.contains(words));
    }
}

#[tokio::test]
async fn a_loop_meets_its_deadline_each_time() {
    let evaluator = Evaluator::new(Settings { timeout: Duration::from_secs(1), ..settings() });
    for _ in 0..2 {
        let error = text(&evaluator, &inline(LOOP), &Options::default()).await;
        assert!(error.contains("within 1s") && error.contains("--kcl-timeout"), "{error}");
    }
    assert_eq!(evaluator.counts().evaluations, 2);
}

#[tokio::test]
async fn time_in_the_queue_does_not_count() {
    let evaluator = Evaluator::new(Settings { workers: 1, timeout: Duration::from_secs(1), ..settings() });
    let program = inline(&LOOP.replace("range(1000)", "range(option('n'))"));
    evaluator.availability().await.unwrap();
    let calls = ["1000", "1001", "1"].map(|n| arguments(&[("n", n)]));
    let mut calls: Vec<_> = calls.iter().map(|options| Box::pin(evaluator.run(&program, options))).collect();
    evaluator.sight(&program, &Options::default()).await;
    let results = join_all(&mut calls).await;
    assert!(matches!(results[..], [Err(Error::Deadline(_)), Err(Error::Deadline(_)), Ok(_)]), "{results:?}");
}

#[tokio::test]
async fn looping_programs_with_many_composites_hold_up_no_other_and_end_when_dropped() {
    if !is_alone() {
        return;
    }
    let (hour, idle) = (Duration::from_secs(3600), Duration::from_millis(1));
    let evaluator = Evaluator::new(Settings { workers: 2, timeout: hour, idle, ..settings() });
    let mut loops = tokio::task::JoinSet::new();
    for n in 0..150 {
        let (evaluator, program) = (evaluator.clone(), inline(&format!("{LOOP}\nb = {}", n % 3)));
        loops.spawn(async move { evaluator.run(&program, &arguments(&[("n", &n.to_string())])).await });
    }
    // A seat for each of the three, and the shared one.
    until(|| evaluator.counts().evaluations == 4).await;
    assert_eq!(text(&evaluator, &inline("a = 1"), &Options::default()).await, "a: 1");
    assert_eq!(evaluator.counts().evaluations, 5);

    // The idle worker goes, and four workers with a call each stay.
    until(|| ours().len() == 8).await;
    let running = ours();
    drop(loops);
    until(|| running.iter().all(|&pid| status(pid, "State:").is_none())).await;
}

#[tokio::test]
async fn a_worker_that_died_while_idle_is_replaced() {
    if !is_alone() {
        return;
    }
    let evaluator = evaluator();
    evaluator.availability().await.unwrap();
    let worker = Pid::from_raw(ours()[0].cast_signed()).unwrap();
    kill_process(worker, Signal::KILL).unwrap();
    assert_eq!(text(&evaluator, &inline("a = 1"), &Options::default()).await, "a: 1");
}

#[tokio::test]
async fn workers_inherit_no_descriptor_and_die_with_their_parent() {
    if alone().is_some() {
        // Without close-on-exec.
        let _leaked = rustix::io::dup(fs::File::open("/dev/zero").unwrap()).unwrap();
        let evaluator = Evaluator::new(Settings { timeout: Duration::from_secs(3600), ..settings() });
        let announce = async {
            until(|| evaluator.counts().evaluations == 1 && ours().len() == 2).await;
            println!("\nlooping");
        };
        let (program, options) = (inline(LOOP), Options::default());
        let (result, ()) = tokio::join!(evaluator.run(&program, &options), announce);
        panic!("{result:?}");
    }
    let mut parent = rerun(&this_executable(), "unused".as_ref()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(parent.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "looping"));
    let family = descendants(parent.id());
    let open = fs::read_dir(format!("/proc/{}/fd", family[0])).unwrap();
    let open: Vec<_> = open.map(|entry| fs::read_link(entry.unwrap().path()).unwrap()).collect();
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert!(open.iter().all(|target| target.to_str().unwrap().starts_with("pipe:")), "{open:?}");
    until(|| family.iter().all(|&pid| status(pid, "State:").is_none_or(|state| state == "Z"))).await;
}

#[tokio::test]
async fn memory_is_flat_over_changing_calls() {
    if !is_alone() {
        return;
    }
    let (evaluator, program) = (evaluator(), inline("schema S:\n    n: int\na = S {n = len(option('params').oxr)}"));
    let mut kibibytes = Vec::new();
    for round in 0..2 {
        for n in 0..200 {
            // Keeping each input would add 13 MB in a round.
            let params = format!(r#"{{"oxr":"{round} {n} {}"}}"#, "x".repeat(65_000));
            evaluator.run(&program, &arguments(&[("params", &params)])).await.unwrap();
        }
        let resident = |pid| status(pid, "RssAnon:").unwrap().parse::<u64>().unwrap();
        kibibytes.push([resident(process::id()), resident(ours()[0])]);
    }
    assert_eq!(evaluator.counts().evaluations, 400);
    assert!(kibibytes[1][0] < kibibytes[0][0] + 1024 && kibibytes[1][1] < kibibytes[0][1] + 64, "{kibibytes:?}");
}
