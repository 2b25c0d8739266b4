//! Which composites an intercept means.

use std::collections::BTreeSet;

use flatplane_api::intercept::Choice;
use flatplane_object::{Id, Labels};
use kube::core::{Expression, Selector, SelectorExt};

/// A [`Choice`] whose selector has been parsed.
#[derive(Clone, Debug)]
pub struct Chooser {
    choice: Choice,
    selector: Selector,
}

impl Chooser {
    /// Fails with what is wrong with the selector.
    pub fn new(choice: &Choice) -> Result<Self, String> {
        let selector = choice.selector.as_deref().map(parse_selector).transpose()?.unwrap_or_default();
        Ok(Self { choice: choice.clone(), selector })
    }

    /// Whether the composite is meant.
    pub fn chooses(&self, id: &Id, labels: &Labels) -> bool {
        let Choice { group, kind, namespace, name, selector: _ } = &self.choice;
        let own_namespace = id.namespace.as_deref().unwrap_or_default();
        [(group, id.kind.group()), (kind, id.kind.name()), (namespace, own_namespace), (name, &id.name)]
            .into_iter()
            .all(|(wanted, found)| wanted.as_deref().is_none_or(|wanted| wanted == found))
            && self.selector.matches(labels)
    }
}

/// Reads a label selector as kubectl does, but refuses an empty one.
pub fn parse_selector(selector: &str) -> Result<Selector, String> {
    let forms = "KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY";
    let parse =
        |term: &str| expression(term.trim()).ok_or_else(|| format!("the selector's term {term:?} is none of {forms}"));
    terms(selector).map(parse).collect()
}

/// Splits at the commas that are outside brackets.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    selector.split(move |c| {
        inside = (inside || c == '(') && c != ')';
        c == ',' && !inside
    })
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let values: BTreeSet<String> = list.split(',').map(value).collect::<Option<_>>()?;
        return match operator {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(if let Some((name, text)) = term.split_once("!=") {
        Expression::NotEqual(key(name)?, value(text)?)
    } else if let Some((name, text)) = term.split_once("==").or_else(|| term.split_once('=')) {
        Expression::Equal(key(name)?, value(text)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    text.splitn(2, '/').all(|part| !part.is_empty() && is_plain(part)).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    is_plain(text.trim()).then(|| text.trim().to_owned())
}

fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use flatplane_object::Kind;

    use super::*;

    fn chooses(choice: Choice) -> Result<bool, String> {
        let labels = [("a.org/team", "red"), ("tier", "db")].map(|(key, value)| (key.to_owned(), value.to_owned()));
        let id = Kind::new("a.org/v1", "App").in_namespace(Some("ns"), "one");
        Chooser::new(&choice).map(|chooser| chooser.chooses(&id, &labels.into()))
    }

    #[test]
    fn a_selector_means_what_it_does_to_kubectl() {
        let selects = |text: &str| chooses(Choice { selector: Some(text.to_owned()), ..Choice::default() }).ok();
        for text in ["tier=db", " tier == db ", "x!=y", "tier in (web, db),a.org/team notin(blue)", "tier,!x"] {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        for text in ["tier=", "tier!=db", "tier=db,x", "!tier", "tier notin (db)", "x in (db)"] {
            assert_eq!(selects(text), Some(false), "{text}");
        }
        // An empty one, as from a variable that is not set, must not choose everything.
        for text in ["", "tier=db,", "=db", "tier=a b", "tier in db", "tier of (db)", "tier in (db", "a/b/c"] {
            assert_eq!(selects(text), None, "{text}");
        }
    }

    #[test]
    fn every_field_that_is_given_must_match() {
        let text = |text: &str| Some(text.to_owned());
        let all = Choice {
            group: text("a.org"),
            kind: text("App"),
            namespace: text("ns"),
            name: text("one"),
            selector: None,
        };
        assert_eq!([chooses(Choice::default()), chooses(all.clone())], [Ok(true), Ok(true)]);
        for other in [
            Choice { group: text("b.org"), ..all.clone() },
            Choice { kind: text("Db"), ..all.clone() },
            Choice { namespace: text("other"), ..all.clone() },
            Choice { name: text("two"), ..all },
        ] {
            assert_eq!(chooses(other), Ok(false));
        }
    }
}
