//! A package's `package.yaml`. It is kept compressed and parsed one document at a time, since it may be huge.

use std::io::{BufRead, BufReader, Cursor};

use bytes::Bytes;
use flatplane_api::package::PackageKind;
use flatplane_object::{Id, Kind, Object, yaml};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Meta, Result, STREAM_FILE,
    kinds::{self, Role},
};

/// A package that has been read and found valid. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Package {
    /// What it says about itself.
    pub meta: Meta,
    /// The names of what [`Self::objects`] gives, in the same order.
    pub ids: Vec<Id>,
    /// What it holds that its kind of package may not. These are not installed, and deserve a warning.
    pub misplaced: Vec<Id>,
    stream: Bytes,
}

/// What one reading of all documents finds. It is cached, so that a package is not parsed just for its meta object.
#[derive(Deserialize, Serialize)]
pub(crate) struct Summary {
    meta: Value,
    /// The apiVersion, kind and name of each other object.
    objects: Vec<[String; 3]>,
}

/// An object, and the file and line where it starts.
pub(crate) struct Document {
    pub(crate) object: Object,
    pub(crate) place: String,
}

impl Package {
    /// `stream` is compressed with zstd.
    pub(crate) fn new(summary: Summary, stream: Bytes) -> Result<Self> {
        let object = Object::from_value(summary.meta).ok_or_else(|| no_meta(STREAM_FILE))?;
        let kind = kinds::meta(&object.kind()).ok_or_else(|| no_meta(STREAM_FILE))?;
        let meta = Meta::read(kind, &object).map_err(|why| Error::invalid(STREAM_FILE, why))?;
        let with_role = |role| {
            let ids = summary.objects.iter().map(|[version, kind, name]| Kind::new(version, kind).named(name));
            ids.filter(|id| kinds::role(kind, &id.kind) == role).collect()
        };
        Ok(Self { meta, ids: with_role(Role::Installed), misplaced: with_role(Role::Misplaced), stream })
    }

    /// The objects to install, each parsed when its turn comes.
    pub fn objects(&self) -> impl Iterator<Item = Result<Object>> + Send + use<> {
        let kind = self.meta.kind;
        // Nothing need be read after the last, which for a function is nothing at all.
        (documents(self.stream.clone()).map(|document| Ok(document?.object)))
            .filter(move |object: &Result<Object>| {
                object.as_ref().map_or(true, |object| kinds::role(kind, &object.kind()) == Role::Installed)
            })
            .take(self.ids.len())
    }

    /// All that it holds, with what is never installed, such as the CRDs of a function's input.
    pub fn contents(&self) -> impl Iterator<Item = Result<Object>> + Send + use<> {
        documents(self.stream.clone()).map(|document| Ok(document?.object))
    }
}

impl Summary {
    pub(crate) fn of(stream: Bytes) -> Result<Self> {
        let mut objects = Vec::new();
        let (_, meta) = sort(STREAM_FILE, documents(stream), |Document { object, .. }| {
            let kind = object.kind();
            objects.push([kind.api_version(), kind.name(), object.name()].map(str::to_owned));
        })?;
        Ok(Self { meta: meta.as_value().clone(), objects })
    }
}

/// Checks the documents of `whole`, returns its one meta object, and hands the rest to `other`.
pub(crate) fn sort(
    whole: &str,
    documents: impl Iterator<Item = Result<Document>>,
    mut other: impl FnMut(Document),
) -> Result<(PackageKind, Object)> {
    let mut meta: Option<(PackageKind, Document)> = None;
    for document in documents {
        let document = document?;
        let (kind, invalid) = (document.object.kind(), |why| Error::invalid(&document.place, why));
        match (kinds::meta(&kind), &meta) {
            (Some(_), Some((_, first))) => {
                return Err(invalid(format!("a package has one meta object, and it is at {}", first.place)));
            }
            (Some(kind), None) => {
                Meta::read(kind, &document.object).map_err(invalid)?;
                meta = Some((kind, document));
            }
            (None, _) => {
                kinds::check(&kind).map_err(invalid)?;
                other(document);
            }
        }
    }
    meta.map(|(kind, document)| (kind, document.object)).ok_or_else(|| no_meta(whole))
}

fn no_meta(whole: &str) -> Error {
    Error::invalid(whole, "it has no Configuration, Function or Provider of meta.pkg.crossplane.io")
}

/// The objects in some text of `file`, which has `lines_before` it.
pub(crate) fn parse(file: &str, lines_before: usize, text: &[u8]) -> Result<Vec<Document>> {
    let place = |line| format!("{file}:{}", lines_before + line);
    let documents = yaml::read_objects(text)
        .map_err(|error| Error::invalid(format!("{}:{}", place(error.line), error.column), error.message))?;
    Ok(documents.into_iter().map(|yaml::Document { object, line }| Document { object, place: place(line) }).collect())
}

fn documents(stream: Bytes) -> impl Iterator<Item = Result<Document>> + Send {
    let damaged = |_| Error::invalid(STREAM_FILE, "its copy in the cache is damaged; delete the cache");
    let mut reader = Some(zstd::Decoder::with_buffer(Cursor::new(stream)).map(BufReader::new));
    let mut lines = 0;
    let mut next = move || {
        // After an error, or at the end, the reader is not put back.
        let Some(mut rest) = reader.take().transpose().map_err(damaged)? else { return Ok(None) };
        let (before, mut text) = (lines, Vec::new());
        loop {
            let start = text.len();
            let at_end = rest.read_until(b'\n', &mut text).map_err(damaged)? == 0;
            lines += 1;
            if at_end || text.get(start..).is_some_and(|line| line.starts_with(b"---")) {
                let documents = parse(STREAM_FILE, before, &text)?;
                reader = (!at_end).then_some(Ok(rest));
                return Ok(Some(documents));
            }
        }
    };
    std::iter::from_fn(move || next().transpose()).flat_map(|parsed| match parsed {
        Ok(documents) => documents.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}
