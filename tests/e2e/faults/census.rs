//! What a trial has left in the cluster, in a form that two trials can be compared by.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::LazyLock,
};

use flatplane_object::Object;
use regex::Regex;
use serde_json::Value;

/// The annotation by which the rig wakes an owner.
pub(super) const POKE: &str = "kubectl.kubernetes.io/poke";

/// Fields that tell of the way to a state, and not of the state.
const HISTORY: [&str; 6] =
    ["managedFields", "resourceVersion", "generation", "observedGeneration", "lastPublishedTime", POKE];

/// Text that is made up anew in each trial.
static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
    let (time, address) = (r"\d{4}-\d\d-\d\dT[\d:.]+Z", r"\d+\.\d+\.\d+\.\d+");
    let (uid, hash) = (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[0-9a-f]{10,}");
    let (trial, pem) = (r"trial\d+(-[bcdfghjklmnpqrstvwxz2456789]{5}\b)?", "LS0tLS1CRUdJT[A-Za-z0-9+/=]+");
    Regex::new(&[pem, time, address, uid, hash, trial].join("|")).unwrap()
});

/// Lines that say what there is, and how many objects have ever stood under each name.
#[derive(Debug)]
pub(super) struct Census(BTreeMap<String, usize>);

impl Census {
    /// Of the objects that there are `now`, and those that were seen `earlier`.
    pub(super) fn of(now: &[Object], earlier: &[Object]) -> Self {
        let names: HashMap<&str, String> = now.iter().map(|object| (object.uid(), name(object))).collect();
        let mut lines = Vec::new();
        for object in now {
            flatten(&format!("{}:", name(object)), object.as_value(), &names, &mut lines);
        }
        let is_object = |it: &&Object| !matches!(it.kind().name(), "Status" | "Event" | "Lock");
        let all: BTreeSet<_> = now.iter().chain(earlier).filter(is_object).map(|it| (name(it), it.uid())).collect();
        lines.extend(all.into_iter().map(|(name, _)| format!("{name} was created")));
        let mut counts = BTreeMap::new();
        lines.into_iter().for_each(|line| *counts.entry(line).or_default() += 1);
        Self(counts)
    }

    /// Each line that it has more or less often than `expected`.
    pub(super) fn differences(&self, expected: &Self) -> Vec<String> {
        let lines: BTreeSet<&String> = self.0.keys().chain(expected.0.keys()).collect();
        let differ = |line: &String| {
            let [found, expected] = [self, expected].map(|it| it.0.get(line).copied().unwrap_or_default());
            (found != expected).then(|| format!("{found} times, not {expected}: {line}"))
        };
        lines.into_iter().filter_map(differ).collect()
    }
}

fn name(object: &Object) -> String {
    let key = ["crossplane.io/composition-resource-name", "release"].into_iter().find_map(|it| object.annotation(it));
    let key = key.filter(|_| object.text(&["metadata", "generateName"]).is_some() || object.name().contains('-'));
    plain(&format!("{} {} {}", object.kind().name(), object.name(), key.unwrap_or_default()))
}

fn plain(text: &str) -> String {
    MADE_UP.replace_all(text.trim(), "#").into_owned()
}

fn flatten(path: &str, value: &Value, names: &HashMap<&str, String>, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields.iter().filter(|(key, _)| !HISTORY.contains(&key.as_str())) {
                flatten(&format!("{path}.{}", plain(key)), value, names, lines);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Conditions and references are in the order in which they came, or in that of made-up names.
                let key = ["type", "kind"].into_iter().find_map(|field| item[field].as_str());
                flatten(&format!("{path}[{}]", key.map_or(index.to_string(), str::to_owned)), item, names, lines);
            }
        }
        Value::String(uid) if names.contains_key(uid.as_str()) => {
            lines.push(format!("{path} = the UID of {}", names[uid.as_str()]));
        }
        leaf => lines.push(format!("{path} = {}", plain(&leaf.to_string()))),
    }
}

#[test]
fn a_census_overlooks_what_is_made_up_and_sees_a_recreated_a_leaked_or_a_changed_object() {
    let map = |trial: u8, uid: u8, value: &str| {
        let metadata = serde_json::json!({"name": format!("trial{trial}-{uid:012}"), "uid": format!("{uid:016}")});
        flatplane_object::object! {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": value}}
    };
    let expected = Census::of(&[map(1, 1, "a")], &[]);
    let differences = |now: &[Object], earlier: &[Object]| Census::of(now, earlier).differences(&expected);
    assert_eq!(differences(&[map(2, 2, "a")], &[map(2, 2, "b")]), [""; 0]);
    assert_eq!(differences(&[map(2, 2, "a")], &[map(2, 3, "a")]), ["2 times, not 1: ConfigMap #-# was created"]);
    assert_eq!(differences(&[map(2, 2, "b")], &[]).len(), 2);
    assert!(differences(&[map(2, 2, "a"), map(2, 3, "a")], &[]).len() > 2);
}
