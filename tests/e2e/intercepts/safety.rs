//! What an intercept may not delete, while it lasts and by ending.

use rustix::process::Signal;
use serde_json::json;

use super::scene::*;

#[test]
fn neither_leaving_a_child_out_nor_closing_the_laptop_deletes_anything() {
    let scene = Scene::new("lid");
    // The usual function drops a child when it sees the status that the laptop left.
    let usual =
        "want('old'); want('both')\nif xr.get('status', {}).get('out', {}).get('by') != 'laptop': want('fickle')";
    let app = scene.begin(json!({"usual": usual, "laptop": "want('both'); want('new')"}));
    let [old, fickle] = ["app-old", "app-fickle"].map(|name| scene.exists(&scene.map(name)));

    let client = scene.intercept("--all");
    let new = scene.exists(&scene.map("app-new"));
    client.says("held ConfigMap lid/app-old: it was left out, and is kept without --allow-delete");
    scene.condition(&app, HELD, true, "ConfigMap lid/app-old");
    scene.answered_by(&app, "laptop");

    let intercept = intercept_of(&client);
    client.signal(Signal::KILL);
    scene.gone(&intercept);
    scene.answered_by(&app, "usual");
    let held = scene.at_rest(&app).condition(HELD).unwrap().message;
    assert!(held.contains("ConfigMap lid/app-new") && held.matches("ConfigMap").count() == 1, "{held}");
    [&old, &fickle, &new].into_iter().for_each(|child| scene.assert_alive(child));
    assert_eq!(scene.exists(&fickle.id()).annotation(MARK), None);

    // The held child holds up no other delete, and goes once it is released.
    scene.patch(&app, json!({"spec": {"usual": "want('both')"}}));
    scene.refers_to(&app, &["app-both", "app-new"]);
    scene.patch(&new.id(), json!({"metadata": {"annotations": {MARK: null}}}));
    scene.gone(&new.id());
    scene.wait(&app, |app| app.condition(HELD).is_none());
}

#[test]
fn allow_delete_deletes_while_it_lasts_but_not_by_ending() {
    let scene = Scene::new("allowed");
    let app = scene.begin(json!({"usual": "want('old')", "laptop": "want('new')"}));
    let client = scene.intercept("--all --allow-delete");
    scene.refers_to(&app, &["app-new"]);
    let new = scene.exists(&scene.map("app-new"));
    end(client);
    scene.condition(&app, HELD, true, MARK);
    scene.at_rest(&app);
    scene.assert_alive(&new);

    // The fixed function is released, and takes the child over.
    scene.patch(&app, json!({"spec": {"usual": "want('new')"}}));
    scene.wait(&new.id(), |child| child.annotation(MARK).is_none());
    scene.assert_alive(&new);
}

#[test]
fn the_usual_function_gets_its_child_back_after_its_key_was_given_to_another_kind() {
    let scene = Scene::new("rekeyed");
    let usual = "want('a', data={'made': seen('a').get('data', {}).get('made', os.urandom(8).hex())})";
    let app = scene.begin(json!({"usual": usual, "laptop": "want('a', 'ServiceAccount')"}));
    let map = scene.exists(&scene.map("app-a"));
    let client = scene.intercept("--all --allow-delete");
    let account = scene.exists(&scene.core("ServiceAccount", "app-a"));
    scene.answered_by(&app, "laptop");
    end(client);
    scene.condition(&app, HELD, true, "ServiceAccount rekeyed/app-a");
    scene.at_rest(&app);
    assert_eq!(scene.exists(&map.id()), map);
    scene.assert_alive(&account);

    // Released, it is not shown to the function in the other's place. It may stand for the same thing, so it stays.
    scene.patch(&account.id(), json!({"metadata": {"annotations": {MARK: null}}}));
    scene.refers_to(&app, &["app-a"]);
    assert_eq!(scene.exists(&map.id()), map);
    scene.assert_alive(&account);
}

#[test]
fn a_run_that_fails_after_an_intercept_does_not_shorten_the_caution() {
    let scene = Scene::new("stumble");
    // The usual function starts over from a status that is not its own, and makes its child only after that.
    let usual = "out = xr.get('status', {}).get('out', {})\n\
                 assert not xr['spec'].get('broken'), 'it is down'\n\
                 show(by=side, phase='ready' if out.get('by') == 'usual' else 'starting')\n\
                 if out.get('phase') != 'starting': want('db')";
    let app = scene.begin(json!({"usual": "want('db')", "laptop": "want('db')"}));
    let db = scene.exists(&scene.map("app-db"));
    let client = scene.intercept("--all");
    scene.answered_by(&app, "laptop");
    scene.patch(&app, json!({"spec": {"usual": usual, "broken": true}}));
    end(client);
    scene.unsynced(&app, "it is down");
    scene.patch(&app, json!({"spec": {"broken": false}}));
    scene.wait_for(&app, "/status/out/phase", "ready");
    scene.at_rest(&app);
    scene.assert_alive(&db);
}

#[test]
fn a_child_that_is_a_composite_deletes_nothing_either() {
    let scene = Scene::new("nesting");
    let inner =
        |script: &str| format!("want('inner', 'App', apiVersion='nesting.test/v1', spec={{'usual': {script:?}}})");
    let app = scene.begin(json!({"usual": inner("want('old')"), "laptop": inner("want('new')")}));
    let (inner, old) = (scene.id("App", "app-inner"), scene.exists(&scene.map("app-inner-old")));

    let client = scene.intercept("--for apps.nesting.test/app");
    let new = scene.exists(&scene.map("app-inner-new"));
    scene.condition(&inner, INTERCEPTED, true, "App \"app\" last applied it under an intercept");
    scene.condition(&inner, HELD, true, "ConfigMap nesting/app-inner-old");
    end(client);
    scene.condition(&inner, HELD, true, "ConfigMap nesting/app-inner-new");
    scene.at_rest(&app);
    assert_eq!(scene.at_rest(&inner).annotation("flatplane.dev/applied-by-intercept"), None);
    [&old, &new].into_iter().for_each(|child| scene.assert_alive(child));

    let client = scene.intercept("--for apps.nesting.test/app --allow-delete");
    scene.gone(&old.id());
    end(client);
    scene.exists(&old.id());
    scene.at_rest(&inner);
    scene.assert_alive(&new);
}
