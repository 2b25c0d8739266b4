//! Reading and writing the value at a path, and expanding wildcards.

use serde_json::Value;

use super::{Error, MAX_DEPTH, MAX_INDEX, Path, Segment};
use crate::{Map, gofmt::quote};

impl Path {
    /// The value at this path. The empty path reads as null.
    pub fn get<'a>(&self, root: &'a Value) -> Result<&'a Value, Error> {
        if self.0.is_empty() {
            return Ok(&Value::Null);
        }
        self.0.iter().enumerate().try_fold(root, |at, (depth, segment)| self.step(at, depth, segment))
    }

    /// Sets the value at this path, making the objects and lists on the way. The empty path sets nothing.
    pub fn set(&self, root: &mut Map, value: Value) -> Result<(), Error> {
        self.check_limits()?;
        let mut whole = Value::Object(std::mem::take(root));
        let outcome = if self.0.is_empty() { Ok(()) } else { self.slot(&mut whole).map(|slot| *slot = value) };
        if let Value::Object(fields) = whole {
            *root = fields;
        }
        outcome
    }

    /// The paths that this one stands for, with each `*` replaced by a key or index. Only paths that exist count.
    pub fn expand(&self, root: &Value) -> Result<Vec<Self>, Error> {
        if self.0.len() > MAX_DEPTH {
            return Err(Error::TooDeep(self.0.len()));
        }
        let mut found = Vec::new();
        self.expand_from(root, 0, &mut found)
            .map_err(|error| error.within(format!("cannot expand wildcards for segments: {}", self.quoted())))?;
        Ok(found)
    }

    fn expand_from(&self, mut at: &Value, start: usize, found: &mut Vec<Self>) -> Result<(), Error> {
        for (depth, segment) in self.0.iter().enumerate().skip(start) {
            if segment.is_wildcard() {
                return self.expand_wildcard(at, depth, found);
            }
            at = match self.step(at, depth, segment) {
                Err(Error::NotFound(_)) => return Ok(()),
                other => other?,
            };
        }
        found.push(self.clone());
        Ok(())
    }

    fn expand_wildcard(&self, at: &Value, depth: usize, found: &mut Vec<Self>) -> Result<(), Error> {
        let parent = || self.prefix(depth).quoted();
        let children: Vec<_> = match at {
            Value::Array(items) => (0..).map(Segment::Index).zip(items).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| (Segment::field(key), value)).collect(),
            Value::Null => {
                return Err(Error::NotFound(format!("wildcard field {} is not found in the path", parent())));
            }
            _ => return Err(Error::Mismatch(format!("{}: unexpected wildcard usage", parent()))),
        };
        children.into_iter().try_for_each(|(segment, child)| {
            let mut path = self.clone();
            path.0.splice(depth..=depth, [segment]);
            path.expand_from(child, depth + 1, found)
                .map_err(|error| error.within(format!("{}: cannot expand wildcards", path.quoted())))
        })
    }

    fn step<'a>(&self, at: &'a Value, depth: usize, segment: &Segment) -> Result<&'a Value, Error> {
        let missing = |len, what| Error::NotFound(format!("{}: {what}", self.prefix(len)));
        let mismatch = |what| Error::Mismatch(format!("{}: {what}", self.prefix(depth)));
        match (segment, at) {
            (Segment::Index(index), Value::Array(items)) => {
                items.get(*index).ok_or_else(|| missing(depth + 1, "no such element"))
            }
            (Segment::Index(_), _) => Err(mismatch("not an array")),
            (Segment::Field(name), Value::Object(fields)) => {
                fields.get(&**name).ok_or_else(|| missing(depth + 1, "no such field"))
            }
            (Segment::Field(_), Value::Null) => Err(missing(depth, "expected map, got nil")),
            (Segment::Field(_), _) => Err(mismatch("not an object")),
        }
    }

    fn slot<'a>(&self, root: &'a mut Value) -> Result<&'a mut Value, Error> {
        self.0.iter().enumerate().try_fold(root, |at, (depth, segment)| {
            let mismatch = |what| Error::Mismatch(format!("{} is not an {what}", self.prefix(depth)));
            let container = || match self.0.get(depth + 1) {
                Some(Segment::Index(_)) => Value::Array(Vec::new()),
                _ => Value::Object(Map::new()),
            };
            // A null in a list is room for a new value; a null in an object is a value, and is in the way.
            match segment {
                Segment::Field(name) => {
                    Ok(at.as_object_mut().ok_or_else(|| mismatch("object"))?.entry(&**name).or_insert_with(container))
                }
                Segment::Index(index) => {
                    let item = at.as_array_mut().and_then(|items| {
                        items.resize(items.len().max(index + 1), Value::Null);
                        items.get_mut(*index)
                    });
                    let item = item.ok_or_else(|| mismatch("array"))?;
                    if item.is_null() {
                        *item = container();
                    }
                    Ok(item)
                }
            }
        })
    }

    fn check_limits(&self) -> Result<(), Error> {
        if self.0.len() > MAX_DEPTH {
            return Err(Error::TooDeep(self.0.len()));
        }
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Index(index) if *index > MAX_INDEX => Err(Error::IndexTooLarge(*index)),
            _ => Ok(()),
        })
    }

    fn quoted(&self) -> String {
        quote(self.to_string())
    }
}

impl Error {
    fn within(self, context: String) -> Self {
        match self {
            Self::NotFound(cause) => Self::NotFound(format!("{context}: {cause}")),
            other => Self::Mismatch(format!("{context}: {other}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path(text: &str) -> Path {
        text.parse().unwrap()
    }

    #[test]
    fn tells_a_missing_value_from_a_wrong_one() {
        let root = json!({"a": [1], "none": null});
        assert_eq!(path("a[0]").get(&root), Ok(&json!(1)));
        for text in ["b", "a[1]", "none.b"] {
            assert!(matches!(path(text).get(&root), Err(Error::NotFound(_))), "{text}");
        }
        for text in ["a.b", "a[0][0]", "none[0]"] {
            assert!(matches!(path(text).get(&root), Err(Error::Mismatch(_))), "{text}");
        }
    }

    #[test]
    fn makes_what_is_missing_on_the_way() {
        let mut root = Map::new();
        path("a[1].b").set(&mut root, json!(1)).unwrap();
        path("a[0][1]").set(&mut root, json!(2)).unwrap();
        assert_eq!(Value::Object(root), json!({"a": [[null, 2], {"b": 1}]}));
    }

    #[test]
    fn refuses_writes_that_would_be_huge() {
        let mut root = Map::new();
        assert_eq!(path("a[4000000000]").set(&mut root, json!(1)), Err(Error::IndexTooLarge(4_000_000_000)));
        assert_eq!(path(&"[a]".repeat(100_000)).set(&mut root, json!(1)), Err(Error::TooDeep(100_000)));
        assert!(root.is_empty());
    }

    #[test]
    fn expands_to_the_paths_that_exist() {
        let root = json!({"a": [{"x.y": {"n": 1}, "z": {}}, {"*": {"n": 2}}]});
        let found = path("a[*][*].n").expand(&root).unwrap();
        assert_eq!(found, [path("a[0][x.y].n"), path("a[1][*].n")]);
    }
}
