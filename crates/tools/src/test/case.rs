//! A case as it is written.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use flatplane_object::Map;
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, files::Source};

/// Only a file that is named so is ever written.
const GOLDEN: &str = ".golden.yaml";

pub(super) struct Case {
    /// What its paths are relative to.
    pub(super) folder: PathBuf,
    pub(super) source: Source,
    pub(super) spec: Spec,
}

/// An input is a path, an object, or a list of those.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) name: String,
    pub(super) composite: Option<Value>,
    pub(super) composition: Option<Value>,
    pub(super) functions: Option<Value>,
    pub(super) xrd: Option<Value>,
    pub(super) observed: Option<Value>,
    pub(super) required: Option<Value>,
    pub(super) credentials: Option<Value>,
    pub(super) schemas: Option<PathBuf>,
    #[serde(default)]
    pub(super) context: Map,
    #[serde(default)]
    pub(super) context_files: BTreeMap<String, PathBuf>,
    #[serde(default)]
    pub(super) function_annotations: BTreeMap<String, String>,
    pub(super) converge: Option<bool>,
    #[serde(default)]
    pub(super) expect: Expect,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map of assertions")]
pub(super) struct Expect {
    pub(super) composite: Map,
    pub(super) resources: BTreeMap<String, Map>,
    pub(super) absent: Vec<String>,
    pub(super) cel: Vec<String>,
    pub(super) error: Option<String>,
    pub(super) golden: Option<String>,
}

impl Case {
    pub(super) fn read(file: &Path, source: Source) -> Result<Self, Error> {
        let spec: Spec = source.object().decode().map_err(|error| match error.path.as_str() {
            "." => source.error("", error.message),
            _ => source.misshapen(&error),
        })?;
        source.require(&["name"])?;
        // An assertion that is left blank is more likely unfinished than meant.
        let written = source.object().get(&["expect"]).and_then(Value::as_object).into_iter().flatten();
        let is_blank = |value: &Value| {
            value.is_null()
                || value.as_str().is_some_and(|text| text.trim().is_empty())
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(Map::is_empty)
        };
        let mut count = 0;
        for (field, value) in written {
            if is_blank(value) {
                return Err(
                    source.error(&format!("expect.{field}"), format!("expect.{field} is empty, and asserts nothing"))
                );
            }
            count += 1;
        }
        let Expect { resources, absent, error, golden, .. } = &spec.expect;
        let (path, fault) = if count == 0 {
            (
                "expect",
                "this case asserts nothing; give expect a composite, resources, absent, cel, error or golden".into(),
            )
        } else if error.is_some() && count > 1 {
            ("expect.error", "a render that fails has no output, so error must be the only assertion".to_owned())
        } else if golden.as_ref().is_some_and(|name| !name.ends_with(GOLDEN)) {
            ("expect.golden", format!("the name of a golden file must end in {GOLDEN}"))
        } else if let Some(key) = absent.iter().find(|key| resources.contains_key(*key)) {
            ("expect.absent", format!("{key:?} is expected to be both there and absent"))
        } else {
            return Ok(Self { folder: file.parent().unwrap_or(file).to_owned(), source, spec });
        };
        Err(source.error(path, fault))
    }

    pub(super) fn golden(&self) -> Option<PathBuf> {
        self.spec.expect.golden.as_ref().map(|name| self.folder.join(name))
    }
}

/// The folder that a file is in, as a path that can be opened.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
