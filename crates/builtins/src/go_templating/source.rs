//! Gets the template's text from where the input says it is, and remembers which part each line came from.

use std::{
    fs, io,
    io::Read,
    path::{Path, PathBuf},
};

use flatplane_function::Request;
use flatplane_object::gofmt;
use serde_json::Value;

use super::{USE_THE_IMAGE, input::Input, release::Release};
use crate::sdk::input::suggest;

const ENVIRONMENT: &str = "apiextensions.crossplane.io/environment";
const SEPARATOR: &str = "\n---\n";

/// How much text a folder of templates may hold.
const MAX_FOLDER_BYTES: usize = 16 << 20;

/// The parts of a template, joined into the one text that is parsed.
#[derive(Default)]
pub(super) struct Source {
    pub(super) text: String,
    /// Each part's name, and where in the text it starts.
    parts: Vec<(String, usize)>,
}

impl Source {
    /// `may_read_files` is whether this process's files are the user's own.
    pub(super) fn of(input: &Input, request: &Request, release: Release, may_read_files: bool) -> Result<Self, String> {
        if let Some(too_new) = release.lacks_source(&input.source) {
            return Err(format!("invalid source: {}: {too_new}", input.source));
        }
        match input.source.as_str() {
            "Inline" => Self::inline(input, release),
            "FileSystem" => Self::folder(&input.file_system.dir_path, release, may_read_files),
            "Environment" => Self::environment(&input.environment.key, request),
            "" => Err("source is required".into()),
            other => {
                Err(format!("invalid source: {other}{}", suggest(other, &["Inline", "FileSystem", "Environment"])))
            }
        }
    }

    /// Which part holds this line of the text, which line of the part it is, and what it says.
    pub(super) fn locate(&self, line: usize) -> Option<(&str, usize, &str)> {
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let (name, part_start) = self.parts.iter().rfind(|(_, part_start)| *part_start <= start)?;
        let line_in_part = self.text.get(*part_start..start)?.matches('\n').count() + 1;
        Some((name, line_in_part, self.text.get(start..)?.lines().next().unwrap_or_default()))
    }

    fn push(&mut self, name: String, text: &str) {
        self.parts.push((name, self.text.len()));
        self.text.push_str(text);
    }

    fn inline(input: &Input, release: Release) -> Result<Self, String> {
        let mut source = Self::default();
        match &input.inline {
            Some(inline) if !inline.template.is_empty() || !release.needs_template => {
                source.push("inline.template".into(), &inline.template);
            }
            Some(inline) if !inline.templates.is_empty() => {
                for (index, template) in inline.templates.iter().enumerate() {
                    source.text.push_str(if index > 0 { SEPARATOR } else { "" });
                    source.push(format!("inline.templates[{index}]"), template);
                }
            }
            _ if release.dialect().later_fields.iter().all(|(_, field, _)| *field != "templates") => {
                return Err("inline.template or inline.templates should be provided".into());
            }
            _ => return Err("inline.template should be provided".into()),
        }
        Ok(source)
    }

    fn environment(key: &str, request: &Request) -> Result<Self, String> {
        if key.is_empty() {
            return Err("environment.key should be provided".into());
        }
        let environment = request.context.as_ref().and_then(|context| context.get(ENVIRONMENT)?.as_object());
        let problem = match environment.map(|environment| environment.get(key)) {
            Some(Some(Value::String(text))) => {
                let mut source = Self::default();
                source.push(format!("the environment's {}", gofmt::quote(key)), text);
                return Ok(source);
            }
            Some(Some(_)) => format!("key: {key} value is not a string"),
            Some(None) => format!("key: {key} does not exist"),
            None => format!("{ENVIRONMENT} key does not exist in context"),
        };
        Err(format!("cannot read tmpl from the environment: {problem}"))
    }

    fn folder(folder: &str, release: Release, may_read_files: bool) -> Result<Self, String> {
        if folder.is_empty() {
            return Err("fileSystem.dirPath should be provided".into());
        }
        if !may_read_files {
            return Err(format!("source FileSystem reads files in the function's Pod, so {USE_THE_IMAGE}"));
        }
        let mut source = Self::default();
        let root = Path::new(folder);
        let failed = |path: &Path, error: io::Error| {
            format!("cannot read tmpl from the folder {{{folder}}}: {}: {error}", path.display())
        };
        let is_folder = fs::metadata(root).map_err(|error| failed(root, error))?.is_dir();
        // Upstream takes `.` and `..` for hidden folders too, and then renders nothing.
        let mut names = folder.split('/').filter(|name| !(name.is_empty() || release.cleans_paths && *name == "."));
        let name = names.next_back().unwrap_or(folder);
        let mut pending = vec![(root.to_owned(), name.starts_with('.'), is_folder)];
        while let Some((path, is_hidden, is_folder)) = pending.pop() {
            if is_folder && !(is_hidden && release.skips_hidden_folders) {
                pending.extend(entries(&path).map_err(|error| failed(&path, error))?.into_iter().rev());
            } else if !is_folder && !is_hidden {
                let room = MAX_FOLDER_BYTES.saturating_sub(source.text.len());
                source.push(path.display().to_string(), &read(&path, room).map_err(|error| failed(&path, error))?);
                source.text.push_str(SEPARATOR);
            }
        }
        Ok(source)
    }
}

/// A folder's entries by name, each with whether it is hidden and whether it is a folder. A link is not a folder.
fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, bool, bool)>> {
    let describe = |entry: fs::DirEntry| {
        Ok((entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."), entry.file_type()?.is_dir()))
    };
    let mut entries = fs::read_dir(folder)?.map(|entry| describe(entry?)).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}

fn read(file: &Path, room: usize) -> io::Result<String> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(file)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut text = String::new();
    if fs::File::open(file)?.take(room as u64 + 1).read_to_string(&mut text)? > room {
        return Err(io::Error::other(format!("the templates exceed the limit of {} MiB", MAX_FOLDER_BYTES >> 20)));
    }
    Ok(text)
}
