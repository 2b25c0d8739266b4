//! The few ways of using `option` and the system modules that are understood.

use super::{
    Names, PARAMS, Sight, Survey,
    tokens::Token::{self, Break, Mark, Text, TopLevel, Word},
};

/// A system module with functions whose results depend on more than their arguments.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Module {
    name: &'static str,
    varying: &'static [&'static str],
    /// These vary only if the program can read outside its own files.
    reading: &'static [&'static str],
}

const MODULES: &[Module] = &[
    Module { name: "crypto", varying: &["uuid"], reading: &["fileblake3", "filesha256", "filesha512"] },
    Module { name: "datetime", varying: &["date", "now", "ticks", "today"], reading: &[] },
    // Confinement does not hide whether a path exists.
    Module {
        name: "file",
        varying: &["abs", "append", "cp", "delete", "exists", "glob", "mkdir", "mv", "size", "write"],
        reading: &["read"],
    },
    Module { name: "net", varying: &["fqdn"], reading: &[] },
];

/// A key that the function always passes.
const ALWAYS_PASSED: &str = "oxr";

impl Survey {
    /// Notes each call of `option`, and the names that [`Self::follow_names`] must look for.
    pub(super) fn find_sources(&mut self, tokens: &[Token<'_>]) {
        for (before, token, after) in positions(tokens) {
            match (before, token, after) {
                // It may be a letter of a name, or a space between two.
                (_, Mark(0x80..), _) => self.sight = Sight::everything(),
                (_, Word("import"), [Word(name), rest @ ..]) => self.import(name, rest),
                // Somebody's attribute, not the function.
                ([.., Mark(b'.')], Word("option"), _) => {}
                (_, Word("option"), _) if is_declared(after) => {}
                (_, Word("option"), [Mark(b'('), Text(Some(name)), Mark(b')'), rest @ ..]) => {
                    self.sight.options.insert(name);
                    if *name == PARAMS {
                        self.params(before, rest);
                    }
                }
                (_, Word("option"), [Mark(b'('), Text(Some(name)), Mark(b','), rest @ ..]) if keeps_its_key(rest) => {
                    self.sight.options.insert(name);
                    if *name == PARAMS {
                        self.sight.params = Names::All;
                    }
                }
                (_, Word("option"), _) => (self.sight.options, self.sight.params) = (Names::All, Names::All),
                _ => {}
            }
        }
    }

    fn import(&mut self, name: &str, after: &[Token<'_>]) {
        let Some(module) = MODULES.iter().find(|module| module.name == name) else { return };
        let alias = match after {
            [Mark(b'.'), ..] => return,
            [Word("as"), Word(alias), ..] => alias,
            _ => name,
        };
        self.modules.entry(alias.to_owned()).or_default().insert(module);
    }

    /// A use of `option("params")`, with the tokens on either side of it.
    fn params(&mut self, before: &[Token<'_>], after: &[Token<'_>]) {
        let ends = matches!(after, [TopLevel, ..] | [Word("or"), Mark(b'{'), Mark(b'}'), TopLevel, ..]);
        match before {
            // Only a name that starts with `_` stays out of the output.
            [.., TopLevel, Word(name), Mark(b'=')] if ends && name.starts_with('_') => {
                self.holders.insert((*name).to_owned());
            }
            _ => self.select(after),
        }
    }

    /// What follows a value that is all of the parameters.
    fn select(&mut self, after: &[Token<'_>]) {
        // `?` gives None on an empty dict, but Undefined on one that merely lacks the key, so one key has to stay.
        let after = after.strip_prefix(&[Mark(b'?')]).map_or(after, |rest| {
            self.sight.params.insert(ALWAYS_PASSED);
            rest
        });
        match after {
            [Mark(b'.'), Word(key), ..] | [Mark(b'['), Text(Some(key)), Mark(b']'), ..] => {
                self.sight.params.insert(key)
            }
            _ => self.sight.params = Names::All,
        }
    }

    /// Notes each use of a variable that holds the parameters, and of a module that can vary.
    pub(super) fn follow_names(&mut self, tokens: &[Token<'_>]) {
        for (before, token, after) in positions(tokens) {
            let Word(name) = token else { continue };
            if self.holders.contains(name) && !matches!(after, [Mark(b'='), ..]) {
                self.select(after);
            }
            for module in self.modules.get(name).into_iter().flatten() {
                match (before, after) {
                    (_, [Mark(b'.'), Word(function), ..] | [Mark(b'?'), Mark(b'.'), Word(function), ..]) => {
                        self.sight.varies |= module.varying.contains(function);
                        self.sight.reads_files |= module.reading.contains(function);
                    }
                    ([.., Word("import" | "as")], [TopLevel | Break | Word("as"), ..]) | ([.., Mark(b'.')], _) => {}
                    _ => self.sight.varies |= !is_declared(after),
                }
            }
        }
    }
}

/// Each token, with all before it and all after it.
fn positions<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (&'t [Token<'a>], Token<'a>, &'t [Token<'a>])> {
    tokens.iter().enumerate().map(|(index, &token)| (tokens.split_at(index).0, token, tokens.split_at(index + 1).1))
}

/// Whether the name before `after` is an attribute or a key. A function in that place could not be called or kept.
fn is_declared(after: &[Token<'_>]) -> bool {
    matches!(after, [Mark(b':' | b'='), ..] | [Mark(b'?'), Mark(b':'), ..])
}

/// Whether the rest of a call's arguments leave the first as the key: `key=` would outrank it.
fn keeps_its_key(arguments: &[Token<'_>]) -> bool {
    const LONGEST: usize = 1000;
    let mut depth = 0_usize;
    for token in arguments.iter().take(LONGEST) {
        match token {
            Mark(b'(' | b'[' | b'{') => depth += 1,
            Mark(b')' | b']' | b'}') if depth == 0 => return true,
            Mark(b')' | b']' | b'}') => depth -= 1,
            Word("key") | Mark(b'*') if depth == 0 => return false,
            _ => {}
        }
    }
    false
}
