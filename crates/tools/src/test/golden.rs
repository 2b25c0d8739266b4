//! Golden files, which hold what `render` prints. They are compared as objects, so their layout does not count.

use std::{collections::BTreeMap, fs, path::Path};

use flatplane_compose::names::KEY_ANNOTATION;
use flatplane_object::Object;

use super::{
    case::{Case, folder_of},
    compare::{self, Secrets},
    expect::{Detail, Miss},
};
use crate::{
    Error,
    files::{self, Source},
};

/// What is amiss, if `file` does not hold the objects of `text`.
pub(super) fn compare(case: &Case, file: &Path, text: &str, secrets: &Secrets) -> Result<Option<Miss>, Error> {
    let miss = |what: &str, details| {
        Some(Miss::new(case, "expect.golden", format!("{} {what}; --update writes it", file.display()), details))
    };
    let expected = match files::read(file) {
        Ok(sources) => by_title(sources),
        Err(_) if !file.exists() => return Ok(miss("does not exist", Vec::new())),
        Err(error) => return Ok(miss("cannot be read", vec![Detail::Text(error.0)])),
    };
    let found = by_title(files::parse("the output".into(), text.into())?);
    let mut details = Vec::new();
    for (title, expected) in &expected {
        let fields = found.get(title).map(|found| compare::whole(expected, found, secrets));
        match fields {
            None => details.push(Detail::Text(format!("{} is not rendered", title.0))),
            Some(fields) if fields.is_empty() => {}
            Some(fields) => {
                details.push(Detail::Text(format!("{}:", title.0)));
                details.extend(fields.into_iter().map(Detail::Field));
            }
        }
    }
    let new = found.keys().filter(|title| !expected.contains_key(*title));
    details.extend(new.map(|(title, _)| Detail::Text(format!("{title} is not in the file"))));
    Ok(if details.is_empty() { None } else { miss("differs (expected → rendered)", details) })
}

pub(super) fn write(file: &Path, text: &str) -> Result<(), Error> {
    let written = fs::create_dir_all(folder_of(file)).and_then(|()| fs::write(file, text));
    written.map_err(|error| Error(format!("cannot write {}: {error}", file.display())))
}

/// Each object by what it is called, and by how many before it are called the same. The composite comes first.
fn by_title(sources: Vec<Source>) -> BTreeMap<(String, usize), Object> {
    let mut objects = BTreeMap::new();
    for object in sources.into_iter().map(Source::into_object) {
        let key = object.annotation(KEY_ANNOTATION);
        let title = key.map_or_else(|| "composite".to_owned(), |key| format!("resource {key:?}"));
        let earlier = objects.keys().filter(|(other, _)| *other == title).count();
        objects.insert((title, earlier), object);
    }
    objects
}
