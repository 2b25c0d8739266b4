//! Running the machine's git against one repository, under our rules for trust and credentials.
//!
//! git follows no redirect itself, because it would offer the first host's password to the next. We follow them, and
//! decide for each host afresh.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use flatplane_oci::{Access, Credentials, Error, Host, Policy, Trouble, Url};
use flatplane_process::{Child, find_on_path};
use tempfile::TempDir;

use super::failure;
use crate::{trust, walk};

pub(super) const LOOK_UP: Duration = Duration::from_secs(30);
pub(super) const FETCH: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 5;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// The variables of git that are the machine's to set. Others could name another repository, or write a trace.
const INHERITED: [&str; 7] = [
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSL_CAINFO",
];
const CONFIG: [(&str, &str); 9] = [
    ("core.autocrlf", "false"),
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("credential.interactive", "false"),
    ("fetch.recurseSubmodules", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("transfer.unpackLimit", "1"),
];
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$FLATPLANE_USERNAME" "$FLATPLANE_PASSWORD"; }; f"#;
const SYSTEM_ROOTS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub(super) struct Git<'a> {
    program: PathBuf,
    policy: &'a Policy,
    access: &'a Access,
    /// Where the repository is, after the redirects so far.
    url: Url,
    /// Holds git's own folder and its output.
    scratch: TempDir,
    /// Counts towards the limit on size.
    pub(super) work_tree: Option<&'a Path>,
}

impl<'a> Git<'a> {
    pub(super) fn new(policy: &'a Policy, access: &'a Access, url: &Url) -> Result<Self, Error> {
        let program = find_on_path("git");
        let program = program.ok_or_else(|| unable("there is no git on the PATH; install git 2.31 or later"))?;
        // git's own protocol is as unencrypted as plain HTTP.
        if matches!(url.scheme(), "http" | "git") {
            policy.check(&Url::parse(&format!("http://{}/", Host::of(url)?)).map_err(unable)?, access)?;
        }
        let scratch = TempDir::new().map_err(|error| unable(format!("TMPDIR must be writable: {}", error.kind())))?;
        Ok(Self { program, policy, access, url: url.clone(), scratch, work_tree: None })
    }

    /// Runs `git ARGUMENTS -- URL REFS`, and returns what it printed.
    pub(super) async fn remote(
        &mut self,
        arguments: &[&str],
        refs: &[String],
        limit: Duration,
    ) -> Result<String, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let mut command = self.command()?;
            command.args(arguments).arg("--").arg(self.url.as_str()).args(refs);
            let output = match self.run(command, limit).await? {
                Ok(output) => return Ok(output),
                Err(output) => output,
            };
            self.url = match failure::explain(&output, &self.url, self.credentials().is_some()) {
                failure::Cause::Redirect => self.redirect().await?,
                failure::Cause::Error(error @ Error::NotHttps { .. }) => {
                    trust::without_tls(self.policy, self.access, &self.url, error)?
                }
                failure::Cause::Error(error) => return Err(error),
            };
        }
        Err(Trouble::Refused(format!("the server redirects more than {MAX_REDIRECTS} times")).into())
    }

    /// Runs a command that needs no network.
    pub(super) async fn local(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.command()?;
        command.args(arguments).envs(self.work_tree.map(|folder| ("GIT_WORK_TREE", folder)));
        self.run(command, FETCH).await?.map_err(|output| failure::other(&output))
    }

    /// Asks again with a trace of the headers, which is the only way that git tells where it was sent.
    async fn redirect(&self) -> Result<Url, Error> {
        let mut command = self.command()?;
        command.envs([("GIT_TRACE_CURL", "1"), ("GIT_TRACE_CURL_NO_DATA", "1"), ("GIT_TRACE_REDACT", "1")]);
        command.args(["ls-remote", "--", self.url.as_str(), "HEAD"]);
        let (Ok(trace) | Err(trace)) = self.run(command, LOOK_UP).await?;
        let mut headers = trace.lines().filter_map(|line| line.split_once("<= Recv header: ")?.1.split_once(':'));
        let location = headers.rfind(|(name, _)| name.eq_ignore_ascii_case("location"));
        let asked = Url::parse(&format!("{}/info/refs", self.url.as_str().trim_end_matches('/'))).ok();
        let next = location.zip(asked).and_then(|((_, location), asked)| {
            let mut next = asked.join(location.trim()).ok()?;
            let path = next.path().strip_suffix("/info/refs")?.to_owned();
            next.set_path(&path);
            next.set_query(None);
            crate::address::take_user(&mut next);
            Some(next)
        });
        let next =
            next.ok_or_else(|| Trouble::Refused("the server redirects to what is not a repository".to_owned()))?;
        if next.origin() != self.url.origin() {
            self.policy.check(&next, self.access)?;
        }
        Ok(next)
    }

    fn credentials(&self) -> Option<(&str, &str)> {
        let is_web = matches!(self.url.scheme(), "https" | "http");
        match self.access.keychain.get(&Host::of(&self.url).ok()?).filter(|_| is_web)? {
            Credentials::Basic { username, password } => Some((username, password)),
            Credentials::IdentityToken(_) => None,
        }
    }

    fn command(&self) -> Result<Command, Error> {
        let mut command = Command::new(&self.program);
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| name.starts_with("GIT_") && !INHERITED.contains(&name.as_str())) {
            command.env_remove(name);
        }
        let protocols = match self.url.scheme() {
            "file" => "file",
            // The machine's configuration may rewrite one to the other.
            "https" | "ssh" => "https:ssh",
            _ => "https:ssh:http:git",
        };
        command.stdin(Stdio::null()).current_dir(self.scratch.path()).env("GIT_DIR", self.scratch.path().join("git"));
        command.envs([("GIT_ALLOW_PROTOCOL", protocols), ("GIT_LFS_SKIP_SMUDGE", "1"), ("LC_ALL", "C")]);
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GCM_INTERACTIVE", "never")]);
        command.envs([("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force")]);

        let mut config = CONFIG.map(|(key, value)| (key.to_owned(), value)).to_vec();
        // A setting for a URL outranks a general one, so ours are for the whole URL.
        config.push((format!("http.{}.followRedirects", self.url), "false"));
        config.push((format!("http.{}.sslVerify", self.url), "true"));
        config.extend([("http.followRedirects".to_owned(), "false"), ("http.sslVerify".to_owned(), "true")]);
        if let Some((username, password)) = self.credentials() {
            if [username, password].iter().any(|text| text.contains(char::is_control)) {
                return Err(Trouble::Refused("the user or the password has a line break in it".to_owned()).into());
            }
            // The empty value sets aside the machine's helpers, which would store the password.
            config.push(("credential.helper".to_owned(), ""));
            config.push((format!("credential.{}.helper", self.url.origin().ascii_serialization()), HELPER));
            command.envs([("FLATPLANE_USERNAME", username), ("FLATPLANE_PASSWORD", password)]);
        }
        command.env("GIT_CONFIG_COUNT", config.len().to_string());
        for (at, (key, value)) in config.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{at}"), key).env(format!("GIT_CONFIG_VALUE_{at}"), value);
        }
        command.envs(self.roots()?.map(|file| ("GIT_SSL_CAINFO", file)));
        Ok(command)
    }

    /// git takes one file of authorities in place of the system's, so ours are joined to those.
    fn roots(&self) -> Result<Option<PathBuf>, Error> {
        let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let ours = self.policy.ca_bundle.iter().cloned().chain(named("SSL_CERT_FILE")).collect::<Vec<_>>();
        if ours.is_empty() || self.url.scheme() != "https" {
            return Ok(None);
        }
        let system = named("GIT_SSL_CAINFO").into_iter().chain(SYSTEM_ROOTS.map(PathBuf::from));
        let mut joined = system.flat_map(fs::read).next().unwrap_or_default();
        for path in ours {
            let failed =
                |error: io::Error| Error::CaBundle { path: path.display().to_string(), reason: error.to_string() };
            joined.push(b'\n');
            joined.extend(fs::read(&path).map_err(failed)?);
        }
        let file = self.scratch.path().join("roots.pem");
        fs::write(&file, joined).map_err(|error| unable(error.kind()))?;
        Ok(Some(file))
    }

    /// What git printed, as `Ok` if it succeeded. Leaving early kills it and its children.
    async fn run(&self, command: Command, limit: Duration) -> Result<Result<String, String>, Error> {
        let log = self.scratch.path().join("git.log");
        let mut child = Child::spawn("git", command, &log).map_err(unable)?;
        let watch = async {
            loop {
                tokio::time::sleep(Duration::from_millis(250)).await;
                if let Err(error) = self.check_size(&log).await {
                    return error;
                }
            }
        };
        let exit = tokio::select! {
            exit = child.exited() => exit,
            error = watch => return Err(error),
            () = tokio::time::sleep(limit) => return Err(failure::too_slow(limit)),
        };
        self.check_size(&log).await?;
        let output = String::from_utf8_lossy(&fs::read(log).map_err(|error| unable(error.kind()))?).into_owned();
        Ok(if exit.status.is_some_and(|status| status.success()) { Ok(output) } else { Err(output) })
    }

    async fn check_size(&self, log: &Path) -> Result<(), Error> {
        if log.metadata().is_ok_and(|log| log.len() > MAX_OUTPUT_BYTES) {
            return Err(Error::TooLarge { what: "git's output".to_owned(), limit: MAX_OUTPUT_BYTES });
        }
        let folders = [Some(self.scratch.path()), self.work_tree].map(|folder| folder.map(Path::to_owned));
        let mut failures = folders.into_iter().flatten().filter_map(|folder| walk::walk(&folder).err());
        match crate::blocking(move || failures.find(|error| error.kind() == io::ErrorKind::FileTooLarge)).await? {
            Some(error) => Err(Trouble::Refused(error.to_string()).into()),
            None => Ok(()),
        }
    }
}

/// A fault of this machine, which says nothing of the repository.
pub(super) fn unable(reason: impl std::fmt::Display) -> Error {
    Trouble::Unreachable(format!("cannot run git: {reason}")).into()
}
