//! A spec and its image's configuration, merged into all that the sandbox needs to know.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use flatplane_oci::Image;
use serde::{Deserialize, Serialize};

use crate::{Error, Mount, Spec};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// It travels on standard input, where other users cannot see it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// `None` for an empty one.
    pub(crate) root: Option<PathBuf>,
    /// With none, the sandbox is set up and left again, to see whether it can be.
    pub(crate) argv: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) working_dir: PathBuf,
    pub(crate) hostname: String,
    pub(crate) user: u32,
    pub(crate) group: u32,
    pub(crate) read_only_root: bool,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) ports: Vec<u16>,
}

impl Launch {
    pub(crate) fn new(spec: &Spec, image: &Image) -> Result<Self, Error> {
        let (root, config) = (image.root.path(), &image.config);
        let argv = match (spec.command.is_empty(), spec.args.is_empty()) {
            (false, _) => [spec.command.as_slice(), &spec.args].concat(),
            (true, false) => [config.entrypoint.as_slice(), &spec.args].concat(),
            (true, true) => [config.entrypoint.as_slice(), &config.cmd].concat(),
        };
        if argv.first().is_none_or(|program| program.starts_with('-')) {
            return Err(Error::NoCommand(spec.image.clone()));
        }
        let (passwd, groups) = (table(root, "etc/passwd"), table(root, "etc/group"));
        let Account { user, group, home } = Account::find(spec, &config.user, &passwd, &groups)?;
        let defaults = [("PATH", DEFAULT_PATH), ("HOME", &home), ("HOSTNAME", &spec.hostname)];
        let inherited = defaults.into_iter().chain(config.env.iter().filter_map(|pair| pair.split_once('=')));
        let env = inherited.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(spec.env.clone()).collect();
        Ok(Self {
            root: Some(root.to_owned()),
            argv,
            env,
            working_dir: spec.working_dir.as_ref().unwrap_or(&config.working_dir).into(),
            hostname: spec.hostname.clone(),
            user,
            group,
            read_only_root: spec.read_only_root,
            mounts: spec.mounts.clone(),
            ports: spec.ports.clone(),
        })
    }
}

/// A file of the image's, unless a link would make it one of the machine's.
fn table(root: &Path, name: &str) -> String {
    let inside = |path: &PathBuf| root.canonicalize().is_ok_and(|root| path.starts_with(root));
    root.join(name)
        .canonicalize()
        .ok()
        .filter(inside)
        .and_then(|path| fs::read_to_string(path).ok())
        .unwrap_or_default()
}

#[derive(Debug, PartialEq, Eq)]
struct Account {
    user: u32,
    group: u32,
    home: String,
}

impl Account {
    /// `given` is the image's `USER[:GROUP]`, each a name or a number.
    fn find(spec: &Spec, given: &str, passwd: &str, groups: &str) -> Result<Self, Error> {
        let given = spec.user.map_or_else(|| given.to_owned(), |user| user.to_string());
        let (user, group) = given.split_once(':').unwrap_or((&given, ""));
        let user = if user.is_empty() { "0" } else { user };
        let number = |table, name: &str| {
            let found = name.parse().ok().or_else(|| column(table, name, 2)?.parse().ok());
            found.ok_or_else(|| Error::UnknownUser(name.to_owned()))
        };
        let group = match spec.group {
            Some(group) => group,
            None if group.is_empty() => column(passwd, user, 3).and_then(|group| group.parse().ok()).unwrap_or(0),
            None => number(groups, group)?,
        };
        Ok(Self { user: number(passwd, user)?, group, home: column(passwd, user, 5).unwrap_or("/").to_owned() })
    }
}

/// A field of the line that has this name or number.
fn column<'a>(table: &'a str, key: &str, index: usize) -> Option<&'a str> {
    let line = table.lines().find(|line| [0, 2].into_iter().any(|at| line.split(':').nth(at) == Some(key)))?;
    line.split(':').nth(index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_are_names_or_numbers() {
        let passwd = "root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65533::/home/nonroot:/sbin/nologin\n";
        let find = |spec: &Spec, given| {
            Account::find(spec, given, passwd, "staff:x:50:\n").map(|found| (found.user, found.group, found.home))
        };
        let plain = Spec::default();
        assert_eq!(find(&plain, "").unwrap(), (0, 0, "/root".into()));
        assert_eq!(find(&plain, "nonroot").unwrap(), (65532, 65533, "/home/nonroot".into()));
        assert_eq!(find(&plain, "65532:staff").unwrap(), (65532, 50, "/home/nonroot".into()));
        assert!(matches!(find(&plain, "ada"), Err(Error::UnknownUser(name)) if name == "ada"));
        let chosen = Spec { user: Some(2000), group: Some(3000), ..plain };
        assert_eq!(find(&chosen, "ada:staff").unwrap(), (2000, 3000, "/".into()));
    }
}
