use serde_json::json;

use super::*;

fn kind() -> Kind {
    Kind::new("v1", "Node")
}

fn owner(name: &str) -> Id {
    Kind::new("test/v1", "Owner").named(name)
}

fn name(name: &str) -> Name {
    Name::of(&kind().named(name))
}

fn entry(name: &str, version: u64, color: &str) -> Arc<Entry> {
    let metadata = json!({"name": name, "resourceVersion": version.to_string(), "labels": {"color": color}});
    Entry::new(json!({"metadata": metadata}).to_string().as_bytes()).unwrap()
}

fn red() -> Selector {
    Selector::all(kind()).with_label("color", "red")
}

/// `namer` asks for `a` by name and `selector` for the red ones.
fn shelf(listed: &[Arc<Entry>]) -> Shelf {
    let mut shelf = Shelf::new(kind());
    shelf.add(&owner("namer"), &Interest::Object(kind().named("a")));
    shelf.add(&owner("selector"), &Interest::Selection(red()));
    relist(&mut shelf, listed, 10);
    shelf
}

fn relist(shelf: &mut Shelf, entries: &[Arc<Entry>], version: Version) -> Wakes {
    shelf.begin_list();
    let mut wakes: Wakes = entries.iter().flat_map(|entry| shelf.listed(entry.clone())).collect();
    wakes.extend(shelf.end_list(Some(version)));
    wakes
}

fn woken(wakes: Wakes) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = wakes.iter().map(|(owner, _)| owner.name.to_string()).collect();
    names.into_iter().collect()
}

fn version_of(shelf: &Shelf, object: &str) -> Option<Version> {
    shelf.get(&name(object))?.version
}

#[test]
fn the_first_list_keeps_children_for_their_owners_to_come() {
    let child = |name: &str, version: u64| {
        let metadata = json!({"name": name, "resourceVersion": version.to_string(), "labels": {CHILD_LABEL: "app"}});
        Entry::new(json!({"metadata": metadata}).to_string().as_bytes()).unwrap()
    };
    let mut shelf = shelf(&["asked", "deleted", "unasked"].map(|name| child(name, 1)));
    shelf.watched(child("asked", 11), false);
    shelf.watched(child("deleted", 12), true);
    shelf.answered(shelf.moment(None), child("deleted", 1));
    shelf.watched(child("later", 13), false);
    let versions = |shelf: &Shelf| ["asked", "deleted", "unasked", "later"].map(|object| version_of(shelf, object));
    assert_eq!(versions(&shelf), [Some(11), None, Some(1), None]);
    shelf.add(&owner("app"), &Interest::Object(kind().named("asked")));
    relist(&mut shelf, &[child("asked", 11), child("unasked", 1)], 20);
    assert_eq!(versions(&shelf), [Some(11), None, None, None]);
}

#[test]
fn keeps_only_what_someone_asked_for() {
    let mut shelf = shelf(&[entry("a", 1, "blue"), entry("b", 2, "red"), entry("c", 3, "blue")]);
    assert_eq!(["a", "b", "c"].map(|object| version_of(&shelf, object)), [Some(1), Some(2), None]);
    shelf.remove(&owner("selector"), &Interest::Selection(red()));
    assert_eq!(shelf.slots.len(), 1);
    shelf.remove(&owner("namer"), &Interest::Object(kind().named("a")));
    assert!(shelf.slots.is_empty() && shelf.index.is_empty());
}

#[test]
fn wakes_exactly_the_interested_owners() {
    let mut shelf = shelf(&[]);
    assert_eq!(woken(shelf.watched(entry("a", 11, "blue"), false)), ["namer"]);
    assert_eq!(woken(shelf.watched(entry("b", 12, "blue"), false)), [""; 0]);
    assert_eq!(woken(shelf.watched(entry("b", 13, "red"), false)), ["selector"]);
    assert_eq!(woken(shelf.watched(entry("b", 14, "blue"), false)), ["selector"], "it left the selection");
    assert_eq!(woken(shelf.watched(entry("a", 15, "red"), true)), ["namer", "selector"]);
}

#[test]
fn a_lagging_watch_does_not_undo_our_own_write() {
    let mut shelf = shelf(&[entry("a", 1, "blue")]);
    let asked = shelf.moment(Some(&name("a")));
    assert_eq!(woken(shelf.answered(asked, entry("a", 13, "blue"))), ["namer"]);
    assert!(shelf.watched(entry("a", 12, "blue"), false).is_empty());
    assert!(shelf.watched(entry("a", 13, "blue"), false).is_empty(), "the echo");
    assert_eq!(version_of(&shelf, "a"), Some(13));
}

#[test]
fn a_slow_answer_does_not_undo_a_deletion() {
    let mut shelf = shelf(&[]);
    let asked = shelf.moment(Some(&name("a")));
    shelf.watched(entry("a", 12, "blue"), true);
    shelf.answered(asked, entry("a", 11, "blue"));
    assert_eq!(version_of(&shelf, "a"), None);
}

#[test]
fn a_slow_not_found_does_not_undo_a_creation() {
    let mut shelf = shelf(&[]);
    let asked = shelf.moment(Some(&name("a")));
    shelf.watched(entry("a", 11, "blue"), false);
    shelf.absent(asked, &name("a"));
    assert_eq!(version_of(&shelf, "a"), Some(11));
}

#[test]
fn a_slow_list_does_not_undo_a_deletion() {
    let mut shelf = shelf(&[]);
    let green = Selector::all(kind()).with_label("color", "green");
    shelf.add(&owner("late"), &Interest::Selection(green.clone()));
    assert!(shelf.select(&green).is_none(), "new interest reads live");
    let asked = shelf.moment(None);
    shelf.open_journal(1);
    shelf.watched(entry("b", 12, "blue"), false);
    let wakes = shelf.selected(1, asked, &green, &[entry("b", 5, "green"), entry("c", 6, "green")]);
    assert!(wakes.contains(&(owner("late"), Cause::Changed(kind().named("b"), 12))));
    assert_eq!(shelf.select(&green).unwrap().iter().map(|entry| &*entry.name.name).collect::<Vec<_>>(), ["c"]);
}

#[test]
fn after_a_relist_the_owners_of_what_vanished_wake() {
    let mut shelf = shelf(&[entry("a", 1, "blue"), entry("b", 2, "red")]);
    assert_eq!(woken(relist(&mut shelf, &[entry("b", 2, "red")], 20)), ["namer"]);
    assert_eq!(woken(relist(&mut shelf, &[], 30)), ["selector"]);
    assert_eq!(shelf.select(&red()).unwrap().len(), 0);
}

#[test]
fn an_answer_from_before_a_relist_is_not_believed() {
    let mut shelf = shelf(&[]);
    let asked = shelf.moment(Some(&name("a")));
    relist(&mut shelf, &[], 20);
    assert_eq!(
        shelf.answered(asked, entry("a", 11, "blue")),
        [(owner("namer"), Cause::Gone(name("a").id(&shelf.kind)))]
    );
    assert_eq!(version_of(&shelf, "a"), None);
}

#[test]
fn a_relist_keeps_what_we_wrote_during_it() {
    let mut shelf = shelf(&[entry("a", 1, "blue")]);
    shelf.begin_list();
    shelf.answered(shelf.moment(Some(&name("a"))), entry("a", 21, "blue"));
    shelf.listed(entry("a", 1, "blue"));
    shelf.end_list(Some(20));
    assert_eq!(version_of(&shelf, "a"), Some(21));
}

#[test]
fn a_relist_outranks_versions_from_before_a_restore() {
    let mut shelf = shelf(&[entry("a", 9, "blue")]);
    assert_eq!(woken(relist(&mut shelf, &[entry("a", 3, "blue")], 4)), ["namer"]);
    assert_eq!(version_of(&shelf, "a"), Some(3));
}

#[test]
fn a_read_during_that_relist_does_not_save_the_older_copy() {
    let mut shelf = shelf(&[entry("a", 9, "blue")]);
    shelf.begin_list();
    shelf.answered(shelf.moment(Some(&name("a"))), entry("a", 3, "blue"));
    assert_eq!(woken(shelf.listed(entry("a", 3, "blue"))), ["namer"]);
    shelf.end_list(Some(4));
    assert_eq!(version_of(&shelf, "a"), Some(3));
}

#[test]
fn a_doubt_does_not_hide_a_change_that_was_known() {
    let mut shelf = shelf(&[entry("a", 1, "blue")]);
    shelf.watched(entry("a", 11, "blue"), false);
    shelf.doubt(&name("a"));
    assert_eq!(shelf.last_known(&name("a")).unwrap().version, Some(11));
}

#[test]
fn a_write_with_no_answer_sends_reads_to_the_server() {
    let mut shelf = shelf(&[entry("a", 1, "red")]);
    shelf.doubt(&name("a"));
    assert!(shelf.get(&name("a")).is_none() && shelf.select(&red()).is_none());
    shelf.answered(shelf.moment(Some(&name("a"))), entry("a", 1, "red"));
    assert_eq!(shelf.select(&red()).unwrap().len(), 1);
}

#[test]
fn absence_after_a_write_with_no_answer_is_news_only_if_the_object_was_there() {
    for (listed, expected) in [(vec![], vec![]), (vec![entry("a", 1, "red")], vec!["namer", "selector"])] {
        let mut shelf = shelf(&listed);
        for expected in [expected, vec![]] {
            shelf.doubt(&name("a"));
            shelf.doubt(&name("a"));
            assert_eq!(woken(shelf.absent(shelf.moment(Some(&name("a"))), &name("a"))), expected);
            assert!(shelf.select(&red()).is_some());
        }
    }
}

#[test]
fn presence_after_a_write_with_no_answer_is_news_only_at_another_version() {
    let mut shelf = shelf(&[entry("a", 1, "red")]);
    for (version, expected) in [(1, vec![]), (2, vec!["namer", "selector"])] {
        shelf.doubt(&name("a"));
        assert_eq!(woken(shelf.answered(shelf.moment(Some(&name("a"))), entry("a", version, "red"))), expected);
        assert_eq!(version_of(&shelf, "a"), Some(version));
    }
}

#[test]
fn a_relist_that_shows_a_write_in_doubt_to_have_failed_wakes_nobody() {
    let mut shelf = shelf(&[entry("a", 1, "red")]);
    shelf.doubt(&name("a"));
    assert_eq!(relist(&mut shelf, &[entry("a", 1, "red")], 20), []);
    assert_eq!(version_of(&shelf, "a"), Some(1));
}

#[test]
fn whoever_chose_an_object_in_doubt_hears_when_it_leaves_the_selection() {
    let ways: [fn(&mut Shelf) -> Wakes; 5] = [
        |shelf| shelf.watched(entry("b", 11, "blue"), false),
        |shelf| shelf.watched(entry("b", 11, "blue"), true),
        |shelf| shelf.answered(shelf.moment(Some(&name("b"))), entry("b", 11, "blue")),
        |shelf| relist(shelf, &[entry("b", 11, "blue")], 20),
        |shelf| relist(shelf, &[], 20),
    ];
    for way in ways {
        let mut shelf = shelf(&[entry("b", 1, "red")]);
        shelf.doubt(&name("b"));
        shelf.doubt(&name("b"));
        assert_eq!(woken(way(&mut shelf)), ["selector"]);
        assert_eq!(shelf.select(&red()).unwrap().len(), 0);
    }
}

/// A controller that starts wakes these, and its list only what has changed.
#[test]
fn an_object_in_doubt_still_counts() {
    let mut shelf = shelf(&[entry("a", 1, "blue")]);
    shelf.doubt(&name("a"));
    assert_eq!(Vec::from_iter(shelf.ids()), [kind().named("a")]);
}

#[test]
fn a_removal_is_in_doubt_only_until_the_watch_has_told_of_it() {
    for is_watch_first in [false, true] {
        let mut shelf = shelf(&[entry("b", 1, "red")]);
        if !is_watch_first {
            shelf.removed(&name("b"));
            assert!(shelf.select(&red()).is_none());
        }
        assert_eq!(woken(shelf.watched(entry("b", 11, "red"), true)), ["selector"]);
        shelf.removed(&name("b"));
        assert_eq!(shelf.select(&red()).unwrap().len(), 0);
    }
}

#[test]
fn a_doubt_that_no_list_would_end_lasts_only_while_its_writer_names_the_object() {
    for existing in [None, Some(entry("b", 11, "blue"))] {
        let (mut shelf, written) = (shelf(&[]), Interest::Object(kind().named("b")));
        shelf.add(&owner("writer"), &written);
        existing.map(|entry| shelf.watched(entry, false));
        shelf.doubt(&name("b"));
        assert!(shelf.select(&red()).is_none());
        shelf.remove(&owner("writer"), &written);
        assert_eq!(shelf.select(&red()).unwrap().len(), 0);
    }
}

#[test]
fn without_numbered_versions_only_what_is_wanted_and_there_is_kept() {
    let unnumbered = |name: &str, color: &str| {
        let metadata = json!({"name": name, "resourceVersion": "x", "labels": {"color": color}});
        Entry::new(json!({"metadata": metadata}).to_string().as_bytes()).unwrap()
    };
    let (mut shelf, b) = (shelf(&[]), kind().named("b"));
    assert_eq!(shelf.watched(unnumbered("c", "blue"), false), []);
    assert_eq!(shelf.watched(unnumbered("b", "red"), false), [(owner("selector"), Cause::Changed(b.clone(), 0))]);
    assert!(shelf.get(&name("b")).is_none() && shelf.select(&red()).is_none());
    assert_eq!(shelf.watched(unnumbered("b", "red"), true), [(owner("selector"), Cause::Gone(b))]);
    assert!(shelf.slots.is_empty());
}

#[test]
fn a_relist_names_what_vanished() {
    let mut shelf = shelf(&[entry("b", 1, "red")]);
    assert_eq!(relist(&mut shelf, &[], 20), [(owner("selector"), Cause::Gone(kind().named("b")))]);
}

#[test]
fn what_was_asked_for_after_its_page_is_not_said_to_have_vanished() {
    let mut shelf = shelf(&[]);
    shelf.begin_list();
    shelf.listed(entry("b", 1, "blue"));
    shelf.add(&owner("late"), &Interest::Object(kind().named("b")));
    shelf.answered(shelf.moment(Some(&name("b"))), entry("b", 1, "blue"));
    assert_eq!(shelf.end_list(Some(20)), [(owner("late"), Cause::Other)]);
}
