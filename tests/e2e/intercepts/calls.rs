//! Which calls go where, and what they survive.

use std::{fs, process::Command};

use flatplane_api::intercept::message_kind;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::scene::*;
use crate::harness::*;

const BY_SIDE: &str = "want('a', data={'by': side})";

fn by_side() -> Value {
    json!({"usual": BY_SIDE, "laptop": BY_SIDE})
}

#[test]
fn the_chosen_composite_goes_to_the_laptop_at_once_and_comes_back() {
    let scene = Scene::new("chosen");
    let app = scene.begin(by_side());
    let other = scene.composite(&scene.id("App", "other"), by_side());
    scene.answered_by(&other, "usual");
    scene.engine().wait_until_idle("apps.chosen.test");
    let neighbour = scene.exists(&other);

    let client = scene.intercept("--for apps.chosen.test/app");
    scene.wait_for(&scene.map("app-a"), "/data/by", "laptop");
    assert_mentions(&client.says("App chosen/app: step script: 1 desired, 1 ready, in "), &["begins with 1 composite"]);
    let intercept = scene.wait_for(&intercept_of(&client), "/status/state", "Active");
    let owner = intercept.text(&["spec", "terms", "owner", "username"]).unwrap();
    scene.condition(&app, INTERCEPTED, true, &format!("{owner} answers the calls of python"));

    // Renewals go on, and wake nobody.
    scene.answered_by(&app, "laptop");
    let renew = || {
        let before = scene.exists(&intercept.id());
        scene.wait(&intercept.id(), |now| now.get(&["spec", "expires"]) != before.get(&["spec", "expires"]));
    };
    renew();
    scene.engine().wait_until_idle("apps.chosen.test");
    let runs = scene.engine().reconciles("apps.chosen.test");
    renew();
    assert_eq!(scene.engine().reconciles("apps.chosen.test"), runs);
    let label = format!("labelSelector=flatplane.dev/intercept={}", intercept.name());
    until(|| scene.list(&message_kind(), None, &label), Vec::is_empty);

    end(client);
    assert_eq!(scene.get(&intercept.id()), None);
    scene.wait_for(&scene.map("app-a"), "/data/by", "usual");
    assert_eq!(scene.at_rest(&app).condition(HELD), None);
    assert_eq!(scene.exists(&other), neighbour);
}

#[test]
fn a_selector_follows_labels_and_the_older_intercept_wins() {
    let scene = Scene::new("labelled");
    let app = scene.begin(by_side());
    let first = scene.intercept("--selector team=a,!skip");
    first.says("no composite that it chooses");
    scene.patch(&app, json!({"metadata": {"labels": {"team": "a"}}}));
    scene.answered_by(&app, "laptop");

    let second = scene.intercept("--all");
    second.says(&format!("(Intercept {})", intercept_of(&first).name));
    scene.patch(&app, json!({"metadata": {"labels": {"skip": ""}}}));
    second.says("step script: 1 desired");
    scene.condition(&app, INTERCEPTED, true, &intercept_of(&second).name);
    end(second);
    scene.answered_by(&app, "usual");
    end(first);
}

#[test]
fn a_built_in_function_can_be_intercepted_and_ask_for_resources() {
    let scene = Scene::of(World::new("built-in"));
    scene.define("App", "Namespaced");
    let mut steps = [python("script", EITHER), python("ready", EITHER)];
    steps[1]["functionRef"]["name"] = json!("auto-ready");
    scene.compose("App", steps);
    scene.put(&scene.map("extra"), "data", json!({"n": "1"}));
    let asks = "response.require_resources(rsp, 'x', 'v1', 'ConfigMap', match_name='extra', namespace='built-in')\n\
                show(n=(request.get_required_resource(req, 'x') or {}).get('data', {}).get('n', ''))";
    let app = scene.app(json!({"laptop": asks}));
    scene.unsynced(&app, "script: unknown field");

    let client = scene.command(&format!("auto-ready --to {} --all", scene.laptop.address()));
    scene.wait_for(&app, "/status/out/n", "1");
    scene.put(&scene.map("extra"), "data", json!({"n": "2"}));
    scene.wait_for(&app, "/status/out/n", "2");
    client.says("step ready: 0 desired, 0 ready, requires x");
}

#[test]
fn a_pause_outlasts_the_deadline_and_leaves_later_steps_their_time() {
    let scene = Scene::of(World::new("long-pause"));
    scene.define("App", "Namespaced");
    scene.function("later", "example.org/later:v1", insecure_endpoint(scene.plane.python.address()));
    let mut steps = [python("script", EITHER), python("later", "await asyncio.sleep(0.1)")];
    steps[1]["functionRef"]["name"] = json!("later");
    scene.compose("App", steps);
    // The shared engine gives a pipeline 10 s.
    let app = scene.begin(json!({"laptopTakes": 11}));
    let client = scene.intercept("--all");
    scene.wait_for(&app, "/status/out/by", "laptop");
    assert!(!scene.events(&app).concat().contains("timed out") && !client.output().contains("not in sync"));
}

#[test]
fn an_answer_to_an_old_snapshot_is_not_applied_and_a_breakpoint_holds_up_no_deletion() {
    let scene = Scene::new("stale");
    let (gate, reached) = (scene.path("gate"), scene.dir.join("gate.reached"));
    let laptop = "want('a'); want('saw-' + seen('a').get('data', {}).get('edit', 'nothing'))";
    let app = scene.begin(json!({"usual": "want('a')", "laptop": laptop, "gate": gate}));
    let client = scene.intercept("--all");
    until(|| reached.exists(), |exists| *exists);
    scene.patch(&scene.map("app-a"), json!({"data": {"edit": "edit"}}));
    fs::write(&gate, "").unwrap();
    client.says("the answer is not applied, since ConfigMap stale/app-a has changed");
    scene.exists(&scene.map("app-saw-edit"));
    assert_eq!(scene.get(&scene.map("app-saw-nothing")), None);

    scene.patch(&app, json!({"spec": {"gate": scene.path("shut")}}));
    until(|| scene.dir.join("shut.reached").exists(), |exists| *exists);
    scene.delete(&app);
    scene.gone(&app);
    client.says("the engine no longer waits for this call");
}

#[test]
fn a_breakpoint_does_not_keep_a_composite_that_is_no_longer_chosen() {
    let scene = Scene::new("unchosen");
    let app = scene.begin(json!({"gate": scene.path("shut")}));
    let client = scene.intercept("--selector !skip");
    until(|| scene.dir.join("shut.reached").exists(), |exists| *exists);
    scene.patch(&app, json!({"metadata": {"labels": {"skip": ""}}, "spec": {"usual": "want('a')"}}));
    scene.exists(&scene.map("app-a"));
    client.says("the engine no longer waits for this call");
}

#[test]
fn an_answer_that_another_intercept_overtakes_is_said_to_be_dropped() {
    let scene = Scene::new("overtaken");
    let app = scene.begin(json!({"gate": scene.path("gate")}));
    let client = scene.intercept("--all");
    until(|| scene.dir.join("gate.reached").exists(), |exists| *exists);
    let recorder = scene.command("python --record calls --all");
    recorder.says("Ctrl-C ends it");
    fs::write(scene.path("gate"), "").unwrap();
    client.says("the answer is not applied, since another intercept has begun or ended");
    scene.answered_by(&app, "laptop");
}

#[test]
fn an_answer_that_is_too_large_fails_with_its_size() {
    let scene = Scene::new("oversize");
    let app = scene.begin(json!({"laptop": "want('a', data={'x': os.urandom(1_300_000).hex()})"}));
    let client = scene.intercept("--all");
    scene.unsynced(&app, "cannot send an answer of ");
    client.says("App oversize/app: cannot send an answer of ");
}

#[test]
fn the_local_function_may_start_late_fail_and_restart() {
    let mut scene = Scene::new("restarting");
    let app = scene.begin(json!({"laptop": "show(pid=os.getpid())"}));
    let address = scene.laptop.address().to_owned();
    scene.laptop = laptop("127.0.0.1:0");
    let client = scene.command(&format!("python --to {address} --all"));
    client.says("waiting: cannot reach the function");
    scene.laptop = laptop(&address);
    let pid = scene.answered_by(&app, "laptop").get(&["status", "out", "pid"]).cloned();

    scene.laptop = laptop("127.0.0.1:0");
    scene.laptop = laptop(&address);
    client.says("has started again");
    scene.wait(&app, |app| app.get(&["status", "out", "pid"]).cloned() != pid);

    scene.patch(&app, json!({"spec": {"laptop": "1 / 0"}}));
    assert_mentions(&scene.unsynced(&app, "division by zero"), &[&format!("Intercept {}", intercept_of(&client).name)]);
    client.says("step script: failed: ");
    scene.patch(&app, json!({"spec": {"laptop": "want('a', data={'n': 1})"}}));
    client.says("not in sync: Unsynced resources: a");
}

#[test]
fn it_survives_a_change_of_leader_in_the_middle_of_a_call() {
    let plane = Plane::start("intercept-leader");
    let first = plane.engine(&[]);
    let scene = Scene::of(World::on(&plane, "leader"));
    scene.define("App", "Namespaced");
    scene.compose("App", [python("script", EITHER)]);
    let usual = format!("open({:?}, 'w').close()", scene.path("usual"));
    let app = scene.begin(json!({"usual": usual, "laptop": BY_SIDE, "gate": scene.path("gate")}));
    let second = plane.candidate("kubeconfig", &[]);
    let client = scene.intercept("--all");
    until(|| scene.dir.join("gate.reached").exists(), |exists| *exists);
    fs::remove_file(scene.path("usual")).unwrap();

    first.stop();
    second.wait_until_leading();
    client.says("the engine no longer waits for this call");
    fs::write(scene.path("gate"), "").unwrap();
    scene.answered_by(&app, "laptop");
    assert!(!scene.dir.join("usual").exists(), "the new leader called the usual function");

    // Deleting the Intercept is how someone else ends it.
    scene.delete(&intercept_of(&client));
    assert_mentions(&failure(client), &["the intercept has ended"]);
    scene.answered_by(&app, "usual");
}

#[test]
fn recording_alone_changes_nothing_and_render_replays_it() {
    let scene = Scene::new("recording");
    let app = scene.begin(json!({"usual": "want('a'); want('b')", "laptop": "want('replayed')"}));
    let client = scene.command("python --record calls --all");
    let output = client.says("step script: recorded in ");
    scene.condition(&app, INTERCEPTED, true, "records the calls of python");
    scene.patch(&app, json!({"spec": {"usual": "want('a')"}}));
    scene.gone(&scene.map("app-b"));
    client.signal(Signal::KILL);
    assert_eq!(scene.at_rest(&app).condition(HELD), None);

    let folder = output.split("recorded in ").nth(1).unwrap().lines().next().unwrap();
    let mut render = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    let rendered = render.args(["render", "--replay", folder, "--to", scene.laptop.address()]).current_dir(&scene.dir);
    let rendered = rendered.output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&[rendered.stdout, rendered.stderr].concat()), &["name: app-replayed"]);
}

#[test]
fn bad_input_is_named() {
    let scene = Scene::new("mistaken");
    World::new("mistaken-too").define("App", "Namespaced");
    for (words, parts) in [
        ("python --to localhost:1", &["--for", "--selector", "--all"][..]),
        ("python --all", &["--to", "--record"]),
        ("python --all --selector a=b --record r", &["cannot be used with"]),
        ("python --all --record r --allow-delete", &["--to"]),
        ("python --all --to localhost", &["--to", "HOST:PORT"]),
        ("python --all --record kubeconfig/r", &["--record", "kubeconfig/r"]),
        ("python --record r --for app", &["KIND/NAME"]),
        ("python --record r --for configmap/a", &["no kind of composite resource called \"configmap\""]),
        ("python --record r --for app/a", &["app.mistaken.test", "app.mistaken-too.test"]),
        ("python --record r --selector a=b=c", &["\"a=b=c\""]),
        ("Pyhton --record r --all", &["there is no Function \"Pyhton\"", "python"]),
    ] {
        // Discovery lags behind a new kind.
        eventually(|| {
            let client = scene.command(words);
            let first = until(|| client.output(), |output| output.contains('\n'));
            let output = if first.starts_with("error") { failure(client) } else { first };
            if output.starts_with("error") && parts.iter().all(|part| output.contains(part)) {
                Ok(())
            } else {
                Err(output)
            }
        });
    }
    scene.command("python --record r --for App.mistaken.test/none").says("there is no App.mistaken.test/none in the");
}
