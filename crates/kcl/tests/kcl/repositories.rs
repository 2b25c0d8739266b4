//! Sources and dependencies in git.

use std::{io::Read, net::TcpListener, os::unix::fs::symlink};

use flatplane_kcl::{Files, Settings, Spec, oci::Policy};
use flatplane_test_support::{
    tls::Certificate,
    web::{Response, Server},
};

use crate::{
    fixture::{Loader, depending_on, eager, insecure, login, manifest, spec, until_moved},
    git_server::{Forge, IN_URL, challenge, is_ada},
};

fn source(server: &Server, rest: &str) -> Spec {
    spec(format!("git::http://{}/{rest}", server.host()))
}

fn listing(server: &Server) -> Policy {
    Policy { insecure: vec![server.host().parse().unwrap()], ..Policy::default() }
}

#[tokio::test]
async fn takes_every_kind_of_ref_as_a_source_and_as_a_dependency() {
    let forge = Forge::new();
    let first = forge.commit("r", &[("kcl.mod", ""), ("main.k", "v = 1")]);
    forge.git("r", "tag -a -m first v1");
    forge.commit("r", &[("main.k", "v = 2")]);
    forge.git("r", "branch team/work");
    forge.commit("r", &[("main.k", "v = 3")]);
    let server = Server::start(None, forge.handler());
    let loader = Loader::new(listing(&server));
    let dependency = |rest: &str| depending_on(&format!("{{ git = 'http://{}/r'{rest} }}", server.host()));
    for (key, name, value) in
        [("tag", "v1", 1), ("commit", &first, 1), ("commit", &first[..7], 1), ("branch", "team/work", 2)]
    {
        assert_eq!(loader.v(&source(&server, &format!("r?ref={name}&depth=1"))).await, value, "{name}");
        assert_eq!(loader.v(&dependency(&format!(", {key} = '{name}'"))).await, value, "{name}");
    }
    assert_eq!(loader.v(&source(&server, "r")).await, 3);
    assert_eq!(loader.v(&dependency("")).await, 3);
    assert_eq!(loader.sources(&source(&server, "r?ref=v1")).await[0].resolved, first);
    assert!(loader.sources(&source(&server, &format!("r?ref={first}"))).await[0].moved.is_none());

    loader.refuses(&source(&server, "r?ref=v9"), &["no tag or branch v9"]).await;
    loader.refuses(&source(&server, &format!("r?ref={}", "a".repeat(40))), &["no tag, branch or commit aaaa"]).await;
    loader.refuses(&source(&server, "absent"), &["the repository does not exist"]).await;
    let local = spec(format!("git::file://{}?ref=v1", forge.path("r").display()));
    assert_eq!(Loader::of_files(Files::Any).v(&local).await, 1);
}

#[tokio::test]
async fn finds_modules_within_a_repository_and_never_leaves_it() {
    let forge = Forge::new();
    forge.commit("outside", &[("kcl.mod", "[profile]\nentries = ['x.k']"), ("x.k", "v = 0")]);
    std::fs::create_dir_all(forge.path("r/linked")).unwrap();
    symlink(forge.path("outside/kcl.mod"), forge.path("r/linked/kcl.mod")).unwrap();
    symlink(forge.path("outside/x.k"), forge.path("r/linked/x.k")).unwrap();
    symlink("../libs/old/x.k", forge.path("r/linked/main.k")).unwrap();
    forge.commit(
        "r",
        &[
            ("app/kcl.mod", &manifest("app", "1.0.0", "lib = { path = '../libs/new' }")),
            ("app/main.k", "import lib\nv = lib.v"),
            ("app/bare/main.k", "import util\nv = util.v"),
            ("app/bare/util/x.k", "v = 3"),
            ("app/bare/kcl.yaml", "kcl_cli_configs: {files: [main.k]}"),
            ("libs/new/kcl.mod", &manifest("lib", "0.10.0", "")),
            ("libs/new/x.k", "v = 2"),
            ("libs/old/kcl.mod", &manifest("lib", "0.9.0", "")),
            ("libs/old/x.k", "v = 1"),
            ("greedy/kcl.mod", &manifest("greedy", "1.0.0", "up = { path = '../..' }")),
        ],
    );
    let server = Server::start(None, forge.handler());
    let loader = Loader::with(listing(&server), Settings { files: Files::Any, ..Settings::default() });
    let dependency = |rest: &str| depending_on(&format!("{{ git = 'http://{}/r'{rest} }}", server.host()));
    for (folder, value) in [("app?ref=main", 2), ("app/bare", 3), ("linked", 1)] {
        assert_eq!(loader.v(&source(&server, &format!("r//{folder}"))).await, value, "{folder}");
    }
    let readable = loader.load(&source(&server, "r//app")).await.1.unwrap().program.readable;
    assert!(matches!(&readable[..], [app, lib] if app.ends_with("app") && lib.ends_with("libs/new")), "{readable:?}");
    assert_eq!(loader.v(&dependency(", package = 'lib'")).await, 2);
    assert_eq!(loader.v(&dependency(", version = '0.9.0'")).await, 1);
    assert_eq!(loader.v(&depending_on(&format!("{{ git = 'http://{}/r//libs/old' }}", server.host()))).await, 1);
    loader.refuses(&dependency(""), &["no kcl.mod at its top"]).await;
    loader.refuses(&source(&server, "r//greedy"), &["../.. leads out of what was downloaded"]).await;
}

#[tokio::test]
async fn a_lock_holds_a_tag_to_its_sum_but_not_a_branch() {
    let forge = Forge::new();
    let server = Server::start(None, forge.handler());
    forge.commit("lib", &[("kcl.mod", ""), ("main.k", "v = 1")]);
    forge.git("lib", "tag v1.0.0");
    let url = format!("http://{}/lib", server.host());
    for (app, key, locked, name) in [("tagged", "tag", "git_tag", "v1.0.0"), ("tracking", "branch", "branch", "main")] {
        let sum = "WUo+GPib+CgwdwQJ2HUDH5Ab+NhC5QpKXbIhFuxOzS8=";
        let lock = format!("[dependencies.lib]\nversion = '{name}'\nsum = '{sum}'\nurl = '{url}'\n{locked} = '{name}'");
        let manifest = manifest("app", "1.0.0", &format!("lib = {{ git = '{url}', {key} = '{name}' }}"));
        forge.commit(app, &[("kcl.mod", &manifest), ("kcl.mod.lock", &lock), ("main.k", "import lib\nv = lib.v")]);
    }
    let loader = Loader::new(eager());
    assert_eq!(loader.v(&source(&server, "tagged")).await, 1);
    forge.commit("lib", &[("main.k", "v = 2")]);
    forge.git("lib", "tag -f v1.0.0");
    loader.refuses(&source(&server, "tagged"), &["wants lib", "its sum is"]).await;
    assert_eq!(loader.v(&source(&server, "tracking")).await, 2);
}

#[tokio::test]
async fn fetches_a_commit_once_follows_its_branch_and_outlasts_the_server() {
    let forge = Forge::new();
    forge.commit("r", &[("main.k", "v = 1")]);
    let (server, loader) = (Server::start(None, forge.handler()), Loader::new(eager()));
    let step = source(&server, "r?ref=main");
    let before = futures::future::join_all((0..5).map(|_| loader.sources(&step))).await.remove(0);
    let bodies = server.requests().into_iter().map(|request| String::from_utf8_lossy(&request.body).into_owned());
    let fetches = bodies.filter(|body| body.contains("want ")).collect::<Vec<_>>();
    assert!(matches!(&fetches[..], [only] if only.contains("deepen 1")), "{fetches:?}");

    forge.commit("r", &[("main.k", "v = 2")]);
    until_moved(&before[0]).await;
    assert_eq!(loader.v(&step).await, 2);
    drop(server);
    assert_eq!(loader.restart(eager()).v(&step).await, 2);
}

#[tokio::test]
async fn verifies_certificates_and_keeps_what_a_password_fetched_private() {
    let (forge, certificate) = (Forge::new(), Certificate::issued());
    let commit = forge.commit("r", &[("kcl.mod", ""), ("main.k", "v = 1")]);
    let server = Server::start(Some(&certificate), forge.private_handler());
    let loader = Loader::new(Policy { ca_bundle: Some(certificate.bundle().to_owned()), ..Policy::default() });
    for name in ["main", &commit] {
        let url = format!("git::https://{}/r?ref={name}", server.host());
        assert_eq!(loader.sources(&spec(url.replace("://", &format!("://{IN_URL}@")))).await[0].name, url);
        assert_eq!(loader.v(&Spec { login: login(""), ..spec(&url) }).await, 1);
        loader.refuses(&spec(&url), &["needs credentials"]).await;
        let wrong = loader.refuses(&spec(url.replace("://", "://ada:sesame2@")), &["refused the credentials"]).await;
        assert!(!wrong.contains("sesame"), "{wrong}");
    }
    let dependency = depending_on(&format!("{{ git = 'git://{}/r' }}", server.host()));
    assert_eq!(loader.v(&Spec { login: login(server.host()), ..dependency }).await, 1);
    loader.never_stored("sesame");

    let step = Spec { login: login(""), ..insecure(format!("git::https://{}/r", server.host())) };
    Loader::new(Policy::default()).refuses(&step, &[server.host(), "unknown authority"]).await;
}

#[tokio::test]
async fn follows_a_redirect_without_the_password_and_never_down_to_plain_http() {
    let (forge, certificate) = (Forge::new(), Certificate::issued());
    forge.commit("r", &[("main.k", "v = 1")]);
    let [open, private] = [
        Server::start(Some(&certificate), forge.handler()),
        Server::start(Some(&certificate), forge.private_handler()),
    ];
    let plain = Server::start(None, forge.handler());
    let [to_open, to_private] = [&open, &private].map(|server| format!("https://{}", server.host()));
    let (to_plain, own) = (format!("http://{}", plain.host()), forge.handler());
    let front = Server::start(Some(&certificate), move |request| {
        let (place, rest) = request.target[1..].split_once('/').unwrap();
        let to = match place {
            _ if !is_ada(request) => return challenge(),
            "r" => return own(request),
            "open" => &to_open,
            "private" => &to_private,
            "plain" => &to_plain,
            _ => "",
        };
        Response::new(301, "").with("location", &format!("{to}/r/{rest}"))
    });
    let loader = Loader::new(Policy { ca_bundle: Some(certificate.bundle().to_owned()), ..Policy::default() });
    let step = |place| Spec { login: login(""), ..spec(format!("git::https://{}/{place}", front.host())) };
    assert_eq!(loader.v(&step("renamed")).await, 1);
    assert_eq!(loader.v(&step("open")).await, 1);
    loader.refuses(&step("private"), &["needs credentials"]).await;
    loader.refuses(&step("plain"), &["--insecure-registry"]).await;
    assert!(open.requests().iter().chain(&private.requests()).all(|request| request.authorization().is_none()));
    assert!(plain.requests().is_empty());
}

#[tokio::test]
async fn plain_http_is_the_users_to_ask_for_and_the_operators_to_forbid() {
    let forge = Forge::new();
    forge.commit("r", &[("main.k", "v = 1")]);
    let (server, loader) = (Server::start(None, forge.handler()), Loader::new(Policy::default()));
    let secure = format!("git::https://{}/r", server.host());
    loader.refuses(&spec(&secure), &["set the annotation krm.kcl.dev/allow-insecure-source"]).await;
    assert_eq!(loader.v(&insecure(&secure)).await, 1);

    let forbidding = Policy { allow_opt_in: false, ..Policy::default() };
    Loader::new(forbidding).refuses(&source(&server, "r"), &["forbidden"]).await;
    let listing = Policy { allow_opt_in: false, ..listing(&server) };
    assert_eq!(Loader::new(listing).v(&source(&server, "r")).await, 1);
}

#[tokio::test]
async fn a_dependency_cannot_permit_itself_plain_http() {
    let forge = Forge::new();
    forge.commit("lib", &[("kcl.mod", ""), ("main.k", "v = 1")]);
    let [own, other] = [(); 2].map(|()| Server::start(None, forge.handler()));
    let loader = Loader::new(Policy::default());
    let app = |name: &str, url: String| {
        let manifest = format!("[dependencies]\nlib = {{ git = '{url}/lib' }}");
        forge.commit(name, &[("kcl.mod", &manifest), ("main.k", "import lib\nv = lib.v")]);
        source(&own, name)
    };
    assert_eq!(loader.v(&app("near", format!("http://{}", own.host()))).await, 1);
    let advice = format!("--insecure-registry {}", other.host());
    for (name, user) in [("far", ""), ("named", "anyone@")] {
        loader.refuses(&app(name, format!("http://{user}{}", other.host())), &[&advice]).await;
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn brings_submodules_but_no_local_ones() {
    let forge = Forge::new();
    let commit = forge.commit("lib", &[("x.k", "v = 1")]);
    for (app, url) in [("near", "../lib".to_owned()), ("local", forge.path("lib").display().to_string())] {
        forge.commit(app, &[("kcl.mod", ""), ("main.k", "import libs.one\nv = one.v")]);
        forge.git(app, &format!("update-index --add --cacheinfo 160000,{commit},libs/one"));
        forge.commit(app, &[(".gitmodules", &format!("[submodule \"a.b\"]\npath = libs/one\nurl = {url}\n"))]);
    }
    let (server, loader) = (Server::start(None, forge.private_handler()), Loader::of_files(Files::Any));
    assert_eq!(loader.v(&Spec { login: login(""), ..source(&server, "near") }).await, 1);
    let local = Spec { login: login(""), ..source(&server, "local") };
    loader.refuses(&local, &["the submodule libs/one is refused"]).await;
}

#[tokio::test]
async fn git_ends_when_the_load_is_dropped() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let step = spec(format!("git::http://{}/r?ref={}", listener.local_addr().unwrap(), "a".repeat(40)));
    let loader = Loader::new(Policy::default());
    let accepted = tokio::task::spawn_blocking(move || listener.accept().unwrap().0);
    let mut connection = tokio::select! {
        _ = loader.kcl.load(&step) => panic!("nobody answered"),
        connection = accepted => connection.unwrap(),
    };
    connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    assert!(connection.read_to_end(&mut Vec::new()).is_ok(), "git still holds the connection");
}
