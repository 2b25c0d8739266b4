//! What a `source`, or the URL of a dependency, stands for.

use std::{fmt, path::PathBuf};

use flatplane_oci::Reference;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{archive, checksum::Checksum, error::Problem, git, http, lookup::Lookup, package::Wanted};

const FORGES: [&str; 3] = ["github.com", "gitlab.com/", "bitbucket.org/"];
/// The options whose values are no secret. Any other may be a token or a signature.
const PLAIN_OPTIONS: [&str; 7] = ["ref", "depth", "tag", "mod", "archive", "checksum", "filename"];

/// Whether a `source` is code. As in function-kcl, code that starts with `.` or `/` is taken for a path.
pub fn is_inline(source: &str) -> bool {
    let starts = ["oci://", "/", ".", "http://", "https://", "git::"];
    !starts.iter().chain(&FORGES).any(|start| source.starts_with(start))
}

/// Where a module is.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    /// As written, but with no credentials.
    pub(crate) name: String,
    pub(crate) lookup: Lookup,
    /// A pattern for the module's folder within a download.
    pub(crate) subdir: Option<String>,
    pub(crate) package: Option<Wanted>,
}

/// The credentials that were taken out of a URL.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct UserInfo {
    pub(crate) username: String,
    pub(crate) password: String,
}

impl fmt::Debug for UserInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UserInfo")
    }
}

impl Address {
    /// Reads a source that is not inline. No error quotes it, for what cannot be parsed cannot be rid of its password.
    pub(crate) fn of_source(source: &str) -> Result<Self, Problem> {
        let source = source.trim_end();
        if source.contains('\n') {
            return Err(invalid(
                "it has several lines, but starts as a path or a URL does; code must not start with \".\" or \"/\", \
                 and its comments start with \"#\"",
            ));
        }
        if source.starts_with(['.', '/']) {
            return Ok(Self::local(source, source.into()));
        }
        if source.starts_with("oci://") {
            return Self::oci(source, None);
        }
        let (lookup, subdir) = if source.starts_with("http") {
            let (location, subdir) = split_subdir(source);
            (Lookup::Http(download(&location, subdir.is_some())?), subdir)
        } else {
            let (location, subdir) = split_repository(source)?;
            (Lookup::Git(checkout(&location)?), subdir)
        };
        Ok(Self { name: shown(source), lookup, subdir, package: None })
    }

    pub(crate) fn local(name: &str, path: PathBuf) -> Self {
        Self { name: name.to_owned(), lookup: Lookup::Module(path), subdir: None, package: None }
    }

    /// Reads `oci://HOST/REPOSITORY`, with `:TAG`, `@DIGEST`, `?tag=` or `?mod=`. A `tag` given apart wins.
    pub(crate) fn oci(text: &str, tag: Option<&str>) -> Result<Self, Problem> {
        let rest = text.strip_prefix("oci://").ok_or_else(|| invalid("a registry's address starts with oci://"))?;
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, path) = location.split_once('/').unwrap_or((location, ""));
        if host.contains('@') || path.split_once('@').is_some_and(|(_, digest)| !digest.starts_with("sha")) {
            return Err(invalid("an oci:// address takes no user or password; give them in `credentials`"));
        }
        let (path, digest) = path.split_at(path.find('@').unwrap_or(path.len()));
        let (repository, mut written) =
            path.split_once(':').map_or((path, None), |(at, tag)| (at, Some(tag.to_owned())));
        let mut package = None;
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            match &*key {
                "tag" if written.as_ref().is_some_and(|tag| *tag != value) => return Err(invalid("it has two tags")),
                "tag" => written = Some(value.into_owned()),
                "mod" => package = Some(Wanted::parse(&value)),
                _ => return Err(unsupported(&key, "tag and mod")),
            }
        }
        let name = shown(text) + &tag.map(|tag| format!(":{tag}")).unwrap_or_default();
        let tag = tag.or(written.as_deref()).filter(|tag| !tag.is_empty());
        let reference = reference(host, repository.trim_end_matches('/'), tag, digest.strip_prefix('@'))?;
        Ok(Self { name, lookup: Lookup::Oci(reference), subdir: None, package })
    }
}

fn reference(host: &str, repository: &str, tag: Option<&str>, digest: Option<&str>) -> Result<Reference, Problem> {
    if host.is_empty() || repository.is_empty() {
        return Err(invalid("it must have the form oci://HOST/REPOSITORY"));
    }
    let part = |mark, part: Option<&str>| part.map(|part| format!("{mark}{part}")).unwrap_or_default();
    let text = format!("{host}/{repository}{}{}", part(':', tag), part('@', digest));
    text.parse().map_err(|error| invalid(format!("{error}")))
}

/// Takes out go-getter's `//subdir`, which comes before the query.
fn split_subdir(text: &str) -> (String, Option<String>) {
    let (location, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    let (scheme, rest) = location.split_at(location.find("://").map_or(0, |at| at + "://".len()));
    match rest.split_once("//") {
        Some((rest, subdir)) => (format!("{scheme}{rest}{query}"), Some(subdir.trim_matches('/').to_owned())),
        None => (text.to_owned(), None),
    }
}

/// A repository and a folder in it, from any of go-getter's spellings.
pub(crate) fn split_repository(text: &str) -> Result<(String, Option<String>), Problem> {
    let (location, subdir) = split_subdir(text.strip_prefix("git::").unwrap_or(text));
    let (location, folder) = expand_forge(&location)?;
    Ok((location, [folder, subdir].into_iter().flatten().reduce(|outer, inner| format!("{outer}/{inner}"))))
}

/// Makes a URL and a folder of `github.com/OWNER/REPOSITORY/FOLDER`, and of its like.
fn expand_forge(text: &str) -> Result<(String, Option<String>), Problem> {
    if !FORGES.iter().any(|forge| text.starts_with(forge)) {
        return Ok((text.to_owned(), None));
    }
    let (location, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    let mut parts = location.splitn(4, '/').filter(|part| !part.is_empty());
    match (parts.next(), parts.next(), parts.next()) {
        (Some(host @ ("github.com" | "gitlab.com" | "bitbucket.org")), Some(owner), Some(name)) => {
            let name = name.strip_suffix(".git").unwrap_or(name);
            Ok((format!("https://{host}/{owner}/{name}.git{query}"), parts.next().map(str::to_owned)))
        }
        _ => {
            Err(invalid("it must have the form HOST/OWNER/REPOSITORY; for another server write git::https://HOST/PATH"))
        }
    }
}

fn checkout(location: &str) -> Result<git::Checkout, Problem> {
    let (location, query) = location.split_once('?').unwrap_or((location, ""));
    let mut revision = git::Revision::Head;
    for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "ref" if !value.is_empty() => revision = git::Revision::Any(value.into_owned()),
            // Every checkout is shallow.
            "ref" | "depth" => {}
            _ => return Err(unsupported(&key, "ref and depth")),
        }
    }
    git::Checkout::new(location, revision)
}

fn download(location: &str, has_subdir: bool) -> Result<http::Download, Problem> {
    let mut url = Url::parse(location).map_err(|error| invalid(format!("it is not a URL: {error}")))?;
    let user = take_user(&mut url);
    let [archive, checksum, filename] = ["archive", "checksum", "filename"].map(|key| take_option(&mut url, key));
    let last = decode(url.path().rsplit('/').next().unwrap_or_default());
    let packing = match archive::Kind::choose(archive.as_deref(), &last)? {
        Some(kind) => http::Packing::Archive(kind),
        None if has_subdir => return Err(invalid("only an archive has a //subdir; for a repository start with git::")),
        None => match filename.unwrap_or(last) {
            name if name.ends_with(".k") && !name.contains(['/', '\0']) => http::Packing::File(name),
            _ => {
                return Err(invalid(
                    "it names neither a .k file nor an archive; add ?filename=main.k or ?archive=tar.gz, or for a \
                     repository start with git::",
                ));
            }
        },
    };
    Ok(http::Download { url, user, packing, checksum: checksum.as_deref().map(Checksum::parse).transpose()? })
}

/// Leaves the other options byte for byte, since a signature may cover them.
fn take_option(url: &mut Url, key: &str) -> Option<String> {
    let query = url.query()?.to_owned();
    let (ours, others) = query.split('&').partition::<Vec<_>, _>(|pair| pair.split('=').next() == Some(key));
    url.set_query(Some(others.join("&")).filter(|query| !query.is_empty()).as_deref());
    let (_, value) = url::form_urlencoded::parse(ours.first()?.as_bytes()).next()?;
    (!value.is_empty()).then(|| value.into_owned())
}

pub(crate) fn take_user(url: &mut Url) -> Option<UserInfo> {
    let user = UserInfo { username: decode(url.username()), password: decode(url.password().unwrap_or_default()) };
    url.set_password(None).and(url.set_username("")).ok()?;
    (!user.username.is_empty() || !user.password.is_empty()).then_some(user)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// An address with no user, password or value of an option that might be one.
pub(crate) fn shown(text: &str) -> String {
    let (location, query) = text.split_once('?').unwrap_or((text, ""));
    let mut shown = location.to_owned();
    if let Some((scheme, rest)) = location.split_once("://")
        && let Some((user, _)) = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'))
        && (!scheme.ends_with("ssh") || user.contains(':'))
    {
        shown = format!("{scheme}://{}", rest.split_at(user.len() + 1).1);
    }
    for (at, pair) in query.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        shown.push(if at == 0 { '?' } else { '&' });
        match pair.split_once('=') {
            Some((key, _)) if PLAIN_OPTIONS.contains(&key) => shown.push_str(pair),
            Some((key, _)) => shown.push_str(&format!("{key}=***")),
            None => shown.push_str("***"),
        }
    }
    shown
}

pub(crate) fn invalid(reason: impl Into<String>) -> Problem {
    Problem::Address(reason.into())
}

fn unsupported(option: &str, supported: &str) -> Problem {
    invalid(format!("the option {option:?} is not supported; this kind of address takes {supported}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_getters_short_forms() {
        for (source, url, name, subdir) in [
            ("github.com/o/r", "https://github.com/o/r.git", None, None),
            ("github.com/o/r.git/a/b?ref=x/y", "https://github.com/o/r.git", Some("x/y"), Some("a/b")),
            ("gitlab.com/o/r/a//b", "https://gitlab.com/o/r.git", None, Some("a/b")),
            ("git::bitbucket.org/o/r//a?ref=v1", "https://bitbucket.org/o/r.git", Some("v1"), Some("a")),
            ("git::git@example.org:o/r.git//a", "ssh://git@example.org/o/r.git", None, Some("a")),
            ("git::ssh://git@example.org:2222/r?ref=v1", "ssh://git@example.org:2222/r", Some("v1"), None),
        ] {
            let address = Address::of_source(source).unwrap();
            let found =
                (address.lookup.url().unwrap().0.as_str(), address.lookup.revision(), address.subdir.as_deref());
            assert_eq!((found, address.name.as_str()), ((url, name, subdir), source));
        }
        for source in ["github.com/o", "github.com.example.org/o/r", "git::ssh://-x/r", "git::o/r"] {
            assert!(Address::of_source(source).is_err(), "{source}");
        }
    }
}
