//! The files that go into a package, in the order in which Crossplane's CLI takes them.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use flatplane_object::yaml;
use glob::{MatchOptions, Pattern};

use super::Recipe;
use crate::{
    Error, Result,
    package::{Document, parse},
};

/// The objects under the root, less the examples.
pub(super) fn documents(recipe: &Recipe) -> Result<impl Iterator<Item = Result<Document>>> {
    let examples = absolute(&recipe.examples)?;
    let is_example = |path: &Path| {
        absolute(path)
            .map(|path| path.as_os_str().as_encoded_bytes().starts_with(examples.as_os_str().as_encoded_bytes()))
    };
    if is_example(&recipe.root)? {
        let why =
            format!("all of it would count as examples, since its path begins with {examples:?}; pass --examples-root");
        return Err(Error::invalid(format!("the folder {:?}", recipe.root), why));
    }
    let mut documents = Vec::new();
    for path in files(&recipe.root, &recipe.ignore)? {
        if !is_example(&path)? {
            documents.extend(read(&path)?.1);
        }
    }
    Ok(documents.into_iter().map(Ok))
}

/// The examples as one stream, with their comments, if their folder exists.
pub(super) fn examples(recipe: &Recipe) -> Result<Option<String>> {
    let folder = absolute(&recipe.examples)?;
    if !folder.exists() {
        return Ok(None);
    }
    let mut stream = String::new();
    for path in files(&folder, &recipe.ignore)? {
        let (bytes, documents) = read(&path)?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).unwrap_or_else(|| {
            documents.iter().map(|it| yaml::to_string(it.object.as_value())).collect::<Vec<_>>().join("---\n")
        });
        stream.extend([text.trim_start_matches('\u{feff}'), "\n---\n"]);
    }
    Ok(Some(stream))
}

fn read(path: &Path) -> Result<(Vec<u8>, Vec<Document>)> {
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    let bytes = fs::read(path).map_err(|error| Error::invalid(&name, error))?;
    let documents = parse(&name, 0, &bytes)?;
    Ok((bytes, documents))
}

/// The YAML files at or under `top`, less tests. A link to a folder is not followed, unless it is `top` itself.
fn files(top: &Path, ignore: &[String]) -> Result<Vec<PathBuf>> {
    let ignore = ignore.iter().map(|text| pattern(text)).collect::<Result<Vec<_>>>()?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let (mut files, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        let failed = |error| Error::invalid(path.display(), error);
        if path.is_dir() && (path == top || !path.is_symlink()) {
            for entry in fs::read_dir(&path).map_err(failed)? {
                pending.push(entry.map_err(failed)?.path());
            }
        } else if path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml") {
            let below = path.strip_prefix(top).unwrap_or(&path);
            if !ignore.iter().any(|pattern| pattern.matches_path_with(below, options)) {
                files.push(path);
            }
        }
    }
    let tests: Vec<PathBuf> = files.iter().filter_map(|file| tests_around(top, file)).collect();
    files.retain(|file| !tests.iter().any(|tests| file.starts_with(tests)));
    files.sort();
    Ok(files)
}

/// Whether a file's name says that it holds cases for `flatplane test`.
pub fn holds_cases(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.ends_with(".test.yaml") || name.ends_with(".test.yml")
}

/// The folder `tests` that a file of cases is in. Whatever else is there belongs to the cases.
fn tests_around(top: &Path, file: &Path) -> Option<PathBuf> {
    let folder = file.ancestors().take_while(|folder| *folder != top).find(|folder| folder.ends_with("tests"));
    folder.filter(|_| holds_cases(file)).map(Path::to_owned)
}

/// A pattern in Go's syntax, where `**` is no more than `*`.
fn pattern(text: &str) -> Result<Pattern> {
    let mut spelt = text.trim_start_matches("./").trim_start_matches('/').replace("[^", "[!");
    while spelt.contains("**") {
        spelt = spelt.replace("**", "*");
    }
    Pattern::new(&spelt).map_err(|error| Error::invalid(format!("--ignore {text}"), error.msg))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let whole = std::path::absolute(path).map_err(|error| Error::invalid(path.display(), error))?;
    Ok(whole.components().fold(PathBuf::new(), |mut clean, part| {
        match part {
            Component::ParentDir => drop(clean.pop()),
            part => clean.push(part),
        }
        clean
    }))
}
