//! Holds the crate to what Go answered, for every file in `cases/`.
//!
//! A file has one [`Case`] in JSON on each line, and comments that start with `#`. Set `GOTEMPLATE_CASES` to read
//! another folder.

use std::{env, fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_gotemplate::{MissingKey, Options, Template, Value, sprig};
use serde::Deserialize;

use crate::fixture;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    template: String,
    /// Dot. Without it, `data.json`.
    data: Option<serde_json::Value>,
    #[serde(default)]
    delimiters: (String, String),
    /// Such as `missingkey=error`.
    option: Option<String>,
    /// Leave sprig out, which hides Go's `slice`.
    #[serde(default)]
    plain: bool,
    output: Option<String>,
    /// The output, if it is not UTF-8.
    output_base64: Option<String>,
    /// The whole text, or `true` where ours is worded differently.
    error: Option<serde_json::Value>,
}

impl Case {
    fn run(&self, default_data: &serde_json::Value) -> Result<Vec<u8>, String> {
        let options = Options {
            left_delimiter: &self.delimiters.0,
            right_delimiter: &self.delimiters.1,
            missing_key: self.option.as_deref().map_or(Ok(MissingKey::default()), MissingKey::from_option)?,
            functions: &[fixture::FUNCTIONS, if self.plain { &[] } else { sprig::functions() }],
        };
        let template = Template::parse("t", &self.template, &options).map_err(|error| error.to_string())?;
        let data = Value::from_json(self.data.as_ref().unwrap_or(default_data));
        fixture::execute(&template, data).output.map_err(|error| error.to_string())
    }

    fn agrees_with(&self, ours: &Result<Vec<u8>, String>) -> bool {
        match ours {
            Ok(output) => {
                self.output.as_ref().is_some_and(|text| text.as_bytes() == output)
                    || self.output_base64 == Some(BASE64_STANDARD.encode(output))
            }
            Err(message) => self.error.as_ref().is_some_and(|error| error == true || error == message),
        }
    }
}

#[test]
fn answers_as_go_does() {
    let folder = env::var_os("GOTEMPLATE_CASES").map_or_else(|| PathBuf::from("tests/gotemplate/cases"), PathBuf::from);
    let data = serde_json::from_str(include_str!("data.json")).unwrap();
    let (mut count, mut wrong) = (0, Vec::new());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        for (line, number) in fs::read_to_string(&path).unwrap().lines().zip(1..) {
            if line.starts_with('#') {
                continue;
            }
            let place = format!("{}:{number}", path.display());
            let case: Case = serde_json::from_str(line).unwrap_or_else(|error| panic!("{place}: {error}"));
            let ours = case.run(&data);
            count += 1;
            if !case.agrees_with(&ours) {
                let ours = ours.map(|output| String::from_utf8_lossy(&output).into_owned());
                wrong.push(format!("{place}\n  Go:   {line}\n  ours: {ours:?}\n"));
            }
        }
    }
    assert!(count > 0, "there are no cases");
    assert!(wrong.is_empty(), "{} of {count} differ:\n{}", wrong.len(), wrong[..wrong.len().min(40)].concat());
}
