//! Real repositories, served by `git http-backend`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flatplane_test_support::{
    registry::{PASSWORD, USERNAME},
    web::{Request, Response},
};
use tempfile::TempDir;

use crate::fixture::write;

/// The registry's user and password, as a URL holds them.
pub(crate) const IN_URL: &str = "ada:open%3Asesame";

pub(crate) fn is_ada(request: &Request) -> bool {
    request.authorization() == Some(&format!("Basic {}", BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}"))))
}

/// A folder of repositories.
pub(crate) struct Forge(TempDir);

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1").args(["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]);
    command
}

impl Forge {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, repository: &str) -> PathBuf {
        self.0.path().join(repository)
    }

    pub(crate) fn git(&self, repository: &str, arguments: &str) -> String {
        let output = git(&self.path(repository)).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits these files and any others that are there, and returns the commit.
    pub(crate) fn commit(&self, repository: &str, files: &[(&str, &str)]) -> String {
        write(&self.path(repository), files);
        for arguments in ["init -q -b main", "add --ignore-removal .", "commit -q -m change"] {
            self.git(repository, arguments);
        }
        self.git(repository, "rev-parse HEAD")
    }

    pub(crate) fn handler(&self) -> impl Fn(&Request) -> Response + Send + Sync + use<> {
        let root = self.0.path().to_owned();
        move |request| backend(&root, request)
    }

    /// Answers only those who have the password.
    pub(crate) fn private_handler(&self) -> impl Fn(&Request) -> Response + Send + Sync + use<> {
        let handler = self.handler();
        move |request| if is_ada(request) { handler(request) } else { challenge() }
    }
}

pub(crate) fn challenge() -> Response {
    Response::new(401, "").with("www-authenticate", "Basic realm=\"git\"")
}

fn backend(root: &Path, request: &Request) -> Response {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let mut command = git(root);
    command.arg("http-backend").env("GIT_PROJECT_ROOT", root).env("GIT_HTTP_EXPORT_ALL", "1");
    command.envs([("REQUEST_METHOD", request.method.as_str()), ("PATH_INFO", path), ("QUERY_STRING", query)]);
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        command.envs(request.headers.get(header).map(|value| (variable, value)));
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(&request.body);
    let output = child.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(output.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
    let header = |name| str::from_utf8(head).unwrap().lines().find_map(|line| line.strip_prefix(name));
    let status = header("Status: ").map_or(200, |status| status[..3].parse().unwrap());
    Response::new(status, body).with("content-type", header("Content-Type: ").unwrap_or("text/plain"))
}
