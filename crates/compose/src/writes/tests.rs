use flatplane_api::xrd::Scope;
use flatplane_object::{Kind, object};

use super::*;
use crate::{
    Definition,
    intercepted::{Caution, MARK},
};

fn id(name: &str) -> Id {
    Kind::new("v1", "ConfigMap").in_namespace(Some("ns"), name)
}

fn owner() -> Object {
    object! {"apiVersion": "g/v1", "kind": "App", "metadata": {"name": "app", "namespace": "ns", "uid": "app"}}
}

fn referent(name: &str, role: Role, controlled: bool) -> Referent {
    let mut object = Object::new(&id(name));
    object.set(&["metadata", "uid"], name);
    object.set(&["metadata", "labels", COMPOSITE_LABEL], "app");
    if controlled {
        object.set_controller(&owner());
    }
    Referent { id: id(name), object: Arc::new(object), role }
}

fn existing(key: &str) -> Referent {
    referent(key, Role::Child(key.into()), true)
}

fn child(key: &str, name: &str) -> Child {
    Child {
        key: key.into(),
        id: id(name),
        ready: false,
        desired: Arc::new(Object::new(&id(name))),
        live: None,
        hold: None,
        withheld: false,
        waits: false,
    }
}

/// The plan, a stage a line.
fn stages(referents: Vec<Referent>, missing: &[&str], children: &[Child]) -> Vec<String> {
    cautious_stages(Caution::Usual, referents, missing, children)
}

fn cautious_stages(caution: Caution, referents: Vec<Referent>, missing: &[&str], children: &[Child]) -> Vec<String> {
    let (mut object, definition) = (owner(), Definition::new(&Object::default(), Scope::Namespaced));
    let missing: Vec<Id> = missing.iter().copied().map(id).collect();
    let path = definition.path(&["resourceRefs"]);
    object.set(&path, reference_list(&owner(), referents.iter().map(|referent| &referent.id).chain(&missing)));
    let composite = Composite { object: Arc::new(object), definition };
    let observed = Observed { referents, missing, state: Arc::default(), caution, ledger: Ledger::default() };
    let Writes { plan, .. } =
        plan(&composite, &observed, children, (Ledger::default(), &Rules::default()), None).unwrap();
    let describe = |write: &Write| match &write.action {
        Action::Apply { desired, .. } if desired.name() == "app" => {
            format!(
                "refer to {}",
                desired.items(&path).iter().map(|entry| entry["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
            )
        }
        Action::Apply { desired, .. } => format!("apply {}", desired.name()),
        Action::Update { live, .. } => format!("unlabel {}", live.name()),
        Action::Delete { live, .. } => format!("delete {}", live.name()),
        Action::Patch { live, patch, .. } if patch.text(MARK).is_some() => format!("mark {}", live.name()),
        Action::Patch { live, .. } if write.purpose.starts_with("orphan") => format!("orphan {}", live.name()),
        Action::Patch { live, .. } => format!("unmark {}", live.name()),
        other => panic!("{other:?}"),
    };
    plan.stages.iter().map(|stage| stage.iter().map(describe).collect::<Vec<_>>().join(", ")).collect()
}

#[test]
fn references_come_first_and_deletes_last() {
    assert_eq!(
        stages(vec![existing("kept"), existing("old")], &["gone"], &[child("kept", "kept"), child("new", "new")]),
        ["refer to kept new old", "apply kept, apply new", "unlabel old", "delete old"]
    );
}

#[test]
fn a_held_child_or_one_with_no_key_stops_every_delete() {
    let held = Child { hold: Some("why".to_owned()), ..child("held", "held") };
    assert_eq!(stages(vec![existing("old")], &[], &[held]), [""; 0]);
    assert_eq!(
        stages(vec![referent("a", Role::Anonymous, true), existing("old")], &[], &[child("a", "a")]),
        ["apply a"]
    );
}

#[test]
fn only_what_is_controlled_and_wanted_by_no_key_is_deleted() {
    let referents = vec![
        referent("foreign", Role::Foreign, false),
        existing("renamed"),
        referent("retired", Role::Retired, true),
        referent("uncontrolled", Role::Child("uncontrolled".into()), false),
    ];
    assert_eq!(
        stages(referents, &[], &[child("new-key", "renamed")]),
        ["refer to renamed retired uncontrolled", "apply renamed"]
    );
}

#[test]
fn a_replaced_object_stays_referred_to_until_its_successor_is_applied() {
    assert_eq!(stages(vec![existing("a")], &[], &[child("a", "b")]), ["refer to a b", "apply b", "refer to b"]);
}

#[test]
fn a_replaced_object_with_a_guard_is_orphaned_before_its_reference_goes() {
    let mut guarded = existing("a");
    Arc::make_mut(&mut guarded.object).set(&["metadata", "annotations", guard::POLICY_ANNOTATION], "Approve");
    assert_eq!(stages(vec![guarded], &[], &[child("a", "b")]), ["refer to a b", "apply b", "orphan a", "refer to b"]);
}

fn marked(key: &str) -> Referent {
    let mut referent = existing(key);
    Arc::make_mut(&mut referent.object).set(MARK, "true");
    referent
}

#[test]
fn an_intercept_and_its_end_delete_nothing_unless_allowed() {
    let left_out = |caution| cautious_stages(caution, vec![marked("made"), existing("old")], &[], &[]);
    assert_eq!(left_out(Caution::Diverted { allow_delete: false }), [""; 0]);
    assert_eq!(
        left_out(Caution::Diverted { allow_delete: true }),
        ["unlabel made, unlabel old", "delete made, delete old"]
    );
    assert_eq!(left_out(Caution::Aftermath), ["mark old"]);
    assert_eq!(left_out(Caution::Usual), ["unlabel old", "delete old"]);
}

#[test]
fn a_key_that_an_intercept_moves_keeps_both_references() {
    let diverted = Caution::Diverted { allow_delete: true };
    assert_eq!(cautious_stages(diverted, vec![existing("a")], &[], &[child("a", "b")]), ["refer to a b", "apply b"]);
    assert_eq!(stages(vec![marked("a")], &[], &[child("a", "b")]), ["refer to a b", "mark a", "apply b"]);
}

#[test]
fn a_marked_child_that_the_usual_function_wants_loses_its_mark() {
    let wanted = Child { live: Some(marked("a").object), ..child("a", "a") };
    assert_eq!(stages(vec![marked("a")], &[], &[wanted]), ["unmark a", "apply a"]);
}

#[test]
fn a_withheld_child_stops_deletes_only_while_it_does_not_exist() {
    let withheld = Child { hold: Some("why".to_owned()), withheld: true, ..child("s", "s") };
    assert_eq!(stages(vec![existing("old")], &[], std::slice::from_ref(&withheld)), [""; 0]);
    let withheld = Child { live: Some(existing("s").object), ..withheld };
    assert_eq!(stages(vec![existing("old"), existing("s")], &[], &[withheld]), ["unlabel old", "delete old"]);
}
