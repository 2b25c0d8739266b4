use flatplane_api::xrd::Scope;
use flatplane_object::Kind;

use super::*;
use crate::Definition;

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
    }
}

/// The plan, a stage a line.
fn stages(referents: Vec<Referent>, missing: &[&str], children: &[Child]) -> Vec<String> {
    let (mut object, definition) = (owner(), Definition::new(&Object::default(), Scope::Namespaced));
    let missing: Vec<Id> = missing.iter().copied().map(id).collect();
    let path = definition.path(&["resourceRefs"]);
    object.set(&path, reference_list(&owner(), referents.iter().map(|referent| &referent.id).chain(&missing)));
    let composite = Composite { object: Arc::new(object), definition };
    let plan = plan(&composite, &Observed { referents, missing, state: Arc::default() }, children, None).unwrap();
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
