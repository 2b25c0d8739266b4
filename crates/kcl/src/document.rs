//! Reading TOML so that each error has its file and line.

use std::{fs, io::Read, ops::Range, path::Path};

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::error::{Position, Problem};

/// The most bytes of a kcl.mod, a lock or a settings file.
const MAX_BYTES: u64 = 1 << 20;

/// The text of a small file in UTF-8.
pub(crate) fn read(path: &Path, shown: &str) -> Result<String, Problem> {
    let unreadable = |cause| Problem::Unreadable { path: shown.to_owned(), cause };
    let invalid = |line, message: &str| Position { file: shown.to_owned(), line }.invalid(message);
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(unreadable(std::io::Error::other("it is not a file")));
    }
    let mut bytes = Vec::new();
    fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(invalid(1, "the file is larger than 1 MiB"));
    }
    let chunk = bytes.utf8_chunks().next();
    let text = chunk.as_ref().map_or("", |chunk| chunk.valid());
    let before_nul = text.split('\0').next().unwrap_or_default();
    if before_nul.len() < bytes.len() {
        return Err(invalid(before_nul.matches('\n').count() + 1, "this is not UTF-8; save the file as UTF-8"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A TOML text, and how errors name it.
pub(crate) struct Document<'a> {
    pub(crate) file: &'a str,
    pub(crate) text: &'a str,
    /// The number that errors give the first line of `text`.
    pub(crate) first_line: usize,
}

/// A value of a document.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    document: &'a Document<'a>,
    pub(crate) key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl Document<'_> {
    /// Parses the text, and gives its top table to `read`. No error quotes the text, whose URLs may hold passwords.
    pub(crate) fn read<T>(&self, read: impl FnOnce(Item<'_>) -> Result<T, Problem>) -> Result<T, Problem> {
        let table = DeTable::parse(self.text)
            .map_err(|error| self.position(&error.span().unwrap_or_default()).invalid(error.message()))?;
        let value = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        read(Item { document: self, key: "", value: &value })
    }

    fn position(&self, span: &Range<usize>) -> Position {
        let above = self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        Position { file: self.file.to_owned(), line: self.first_line + above }
    }
}

impl<'a> Item<'a> {
    pub(crate) fn position(self) -> Position {
        self.document.position(&self.value.span())
    }

    pub(crate) fn as_text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub(crate) fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    /// The entries of this table, sorted by key.
    pub(crate) fn entries(self) -> Result<Vec<Self>, Problem> {
        let entries = self.table()?.iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self });
        let mut entries = entries.collect::<Vec<_>>();
        entries.sort_by_key(|entry| entry.key);
        Ok(entries)
    }

    pub(crate) fn get(self, key: &'a str) -> Result<Option<Self>, Problem> {
        Ok(self.table()?.get(key).map(|value| Self { key, value, ..self }))
    }

    /// The string at `key`, unless it is absent or empty.
    pub(crate) fn text(self, key: &'a str) -> Result<Option<String>, Problem> {
        Ok(self.get(key)?.map(Self::string).transpose()?.filter(|text| !text.is_empty()))
    }

    pub(crate) fn texts(self, key: &'a str) -> Result<Vec<String>, Problem> {
        let Some(item) = self.get(key)? else { return Ok(Vec::new()) };
        let list = item.value.get_ref().as_array().ok_or_else(|| item.must_be("a list of strings"))?;
        list.iter().map(|value| Self { value, ..item }.string()).collect()
    }

    pub(crate) fn flag(self, key: &'a str) -> Result<bool, Problem> {
        let Some(item) = self.get(key)? else { return Ok(false) };
        item.value.get_ref().as_bool().ok_or_else(|| item.must_be("true or false, with no quotes"))
    }

    pub(crate) fn must_be(self, expected: &str) -> Problem {
        self.position().invalid(format!("{} must be {expected}", self.key))
    }

    fn string(self) -> Result<String, Problem> {
        self.as_text().map(str::to_owned).ok_or_else(|| self.must_be("a string, in quotes"))
    }

    fn table(self) -> Result<&'a DeTable<'a>, Problem> {
        self.value.get_ref().as_table().ok_or_else(|| self.must_be("a table"))
    }
}
