//! kcl.yaml and the files that `settings` names.

use std::collections::HashMap;

use flatplane_kcl_eval::Options;
use flatplane_object::{
    gofmt::{self, Arg},
    yaml::v3::{self, Node},
};
use saphyr_parser::{Event, Parser};

use crate::{
    error::{Position, Problem},
    profile::Profile,
};

/// Reads a settings file. Keys that do not affect a run, and unknown ones, are passed over as kcl does.
pub(crate) fn parse(text: &str, file: &str) -> Result<Profile, Problem> {
    let root =
        v3::parse(text).map_err(|error| Position { file: file.to_owned(), line: error.line }.invalid(error.message))?;
    let lines = places(text);
    let root = Field { file, places: &lines, path: Vec::new(), node: &root };
    let config = root.get("kcl_cli_configs")?;
    let unsupported = config.get("include_schema_type_path")?;
    if unsupported.flag()? {
        return Err(unsupported.invalid("is not supported"));
    }
    let mut options = Options {
        overrides: config.get("overrides")?.texts()?,
        path_selectors: config.get("path_selector")?.texts()?,
        sort_keys: config.get("sort_keys")?.flag()?,
        show_hidden: config.get("show_hidden")?.flag()?,
        disable_none: config.get("disable_none")?.flag()?,
        debug: config.get("debug")?.flag()?,
        strict_range_check: config.get("strict_range_check")?.flag()?,
        ..Options::default()
    };
    for option in root.get("kcl_options")?.items()? {
        let value = option.get("value")?;
        let value = match value.node {
            Node::Null => "<nil>".to_owned(),
            Node::Map(_) => value.json(!options.sort_keys)?,
            Node::List(_) => value.json(false)?,
            _ => value.text()?,
        };
        options.arguments.push((option.get("key")?.text()?, value));
    }
    let maps = config.get("package_maps")?.entries()?;
    Ok(Profile {
        entries: [config.get("file")?.texts()?, config.get("files")?.texts()?].concat(),
        packages: maps.into_iter().map(|(name, path)| Ok((name, path.text()?))).collect::<Result<_, Problem>>()?,
        options,
    })
}

/// Where each value starts, as a line and a column, by the keys and indices that lead to it.
type Places = HashMap<Vec<String>, (usize, usize)>;

fn places(text: &str) -> Places {
    enum Open {
        List(usize),
        Map(Option<String>),
    }
    let (mut places, mut open, mut path) = (Places::new(), Vec::new(), Vec::new());
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let opens = match &event {
            Event::MappingStart(..) => Some(Open::Map(None)),
            Event::SequenceStart(..) => Some(Open::List(0)),
            Event::Scalar(..) | Event::Alias(_) => None,
            Event::MappingEnd | Event::SequenceEnd => {
                open.pop();
                path.pop();
                continue;
            }
            _ => continue,
        };
        match open.last_mut() {
            Some(Open::Map(key @ None)) => {
                *key = Some(if let Event::Scalar(text, ..) = event { text.into_owned() } else { String::new() });
                continue;
            }
            Some(Open::Map(key)) => path.extend(key.take()),
            Some(Open::List(next)) => path.push(std::mem::replace(next, *next + 1).to_string()),
            None => {}
        }
        places.insert(path.clone(), (span.start.line(), span.start.col()));
        match opens {
            Some(collection) => open.push(collection),
            None => drop(path.pop()),
        }
    }
    places
}

struct Field<'a> {
    file: &'a str,
    places: &'a Places,
    path: Vec<String>,
    node: &'a Node,
}

impl<'a> Field<'a> {
    fn child(&self, step: String, node: &'a Node) -> Self {
        Self { path: [self.path.as_slice(), &[step]].concat(), node, ..*self }
    }

    fn invalid(&self, message: &str) -> Problem {
        let line = self.places.get(&self.path).map_or(1, |(line, _)| *line);
        let name = if self.path.is_empty() { "the file".to_owned() } else { self.path.join(".") };
        Position { file: self.file.to_owned(), line }.invalid(format!("{name} {message}"))
    }

    fn entries(&self) -> Result<Vec<(String, Self)>, Problem> {
        match self.node {
            Node::Null => Ok(Vec::new()),
            Node::Map(entries) => (entries.iter())
                .map(|(key, value)| {
                    let key = Self { path: self.path.clone(), node: key, ..*self }.text()?;
                    Ok((key.clone(), self.child(key, value)))
                })
                .collect(),
            _ => Err(self.invalid("must be a map")),
        }
    }

    fn get(&self, key: &str) -> Result<Self, Problem> {
        let found = self.entries()?.into_iter().find(|(name, _)| name == key);
        Ok(found.map_or_else(|| self.child(key.to_owned(), &Node::Null), |(_, field)| field))
    }

    fn items(&self) -> Result<Vec<Self>, Problem> {
        match self.node {
            Node::Null => Ok(Vec::new()),
            Node::List(items) => {
                Ok(items.iter().enumerate().map(|(at, item)| self.child(at.to_string(), item)).collect())
            }
            _ => Err(self.invalid("must be a list")),
        }
    }

    fn flag(&self) -> Result<bool, Problem> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Ok(true),
            "false" | "no" | "n" | "off" => Ok(false),
            _ if *self.node == Node::Null => Ok(false),
            _ => Err(self.invalid("must be true or false")),
        }
    }

    fn texts(&self) -> Result<Vec<String>, Problem> {
        self.items()?.iter().map(Self::text).collect()
    }

    fn text(&self) -> Result<String, Problem> {
        Ok(match self.node {
            Node::Null => String::new(),
            Node::Bool(value) => value.to_string(),
            Node::Int(number) => number.to_string(),
            Node::Float(number) => gofmt::to_utf8(&gofmt::display(Arg::Float(*number)).unwrap_or_default()).into(),
            Node::Text(text) => gofmt::to_utf8(text).into(),
            Node::Time(..) => return Err(self.invalid("is a date; put it in quotes")),
            _ => return Err(self.invalid("must be a string")),
        })
    }

    /// A program that loops over a map sees its order: as written, or sorted.
    fn json(&self, as_written: bool) -> Result<String, Problem> {
        let scalar = |arg| gofmt::to_json(arg).map_err(|_| self.invalid("must be a finite number"));
        match self.node {
            Node::Null => Ok("null".to_owned()),
            Node::Float(number) => scalar(Arg::Float(*number)),
            Node::Text(text) => scalar(Arg::String(text)),
            Node::List(_) => {
                let items = self.items()?.iter().map(|item| item.json(as_written)).collect::<Result<Vec<_>, _>>()?;
                Ok(format!("[{}]", items.join(",")))
            }
            Node::Map(_) => {
                let mut entries = self.entries()?;
                entries.sort_by_key(|(key, value)| (self.places.get(&value.path).filter(|_| as_written), key.clone()));
                let entries = entries.iter().map(|(key, value)| {
                    Ok(format!("{}:{}", scalar(Arg::String(key.as_bytes()))?, value.json(as_written)?))
                });
                Ok(format!("{{{}}}", entries.collect::<Result<Vec<_>, Problem>>()?.join(",")))
            }
            _ => self.text(),
        }
    }
}
