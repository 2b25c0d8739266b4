//! Files and archives at URLs.

use std::{
    fs,
    io::{Cursor, Write},
    sync::Arc,
};

use flatplane_kcl::{Loaded, Options, Spec, eval, oci::Policy};
use flatplane_test_support::{
    registry::Module,
    tls::Certificate,
    web::{Response, Server},
};
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    fixture::{Loader, eager, insecure, login, spec, until_moved},
    git_server::{IN_URL, is_ada},
};

const FILES: [(&str, &str); 4] = [
    ("main.k", "v = 1"),
    ("app-1.0/main.k", "import lib\nv = lib.v"),
    ("app-1.0/lib/x.k", "v = 2"),
    ("app-1.0/kcl.mod", ""),
];

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
    for (path, content) in files {
        zip.start_file(*path, options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn body(target: &str) -> Option<Vec<u8>> {
    let tar = Module::new(&FILES);
    Some(match target {
        "/main.k" | "/raw?id=a%2Fb" => b"v = 1".to_vec(),
        "/m.tar" => tar.archive().to_vec(),
        "/m.tar.gz" | "/m.tgz" | "/latest" => tar.gzip().archive().to_vec(),
        "/m.tar.zst" => zstd::encode_all(tar.archive(), 1).unwrap(),
        "/m.tar.bz2" => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(tar.archive()).unwrap();
            encoder.finish().unwrap()
        }
        "/m.zip" => zipped(&FILES),
        "/climbs.zip" => zipped(&[("../main.k", "v = 1")]),
        "/page.zip" => b"<html>".to_vec(),
        _ => return None,
    })
}

fn serve() -> Server {
    Server::start(None, |request| body(&request.target).map_or(Response::new(404, ""), |body| Response::new(200, body)))
}

#[tokio::test]
async fn follows_go_getters_rules() {
    let (server, loader) = (serve(), Loader::new(Policy::default()));
    let step = |path: &str| spec(format!("http://{}/{path}", server.host()));
    let (sha256, md5) = (hex::encode(Sha256::digest("v = 1")), hex::encode(md5::Md5::digest("v = 1")));
    let checked = [format!("main.k?checksum=sha256:{sha256}"), format!("main.k?checksum={md5}")];
    let plain = ["main.k", "raw?id=a%2Fb&filename=a.k", "main.k?archive=false", "latest?archive=tar.gz"];
    let archives = ["m.tar", "m.tar.gz", "m.tgz", "m.tar.zst", "m.tar.bz2", "m.zip"];
    for path in plain.into_iter().chain(archives).chain(checked.iter().map(String::as_str)) {
        assert_eq!(loader.v(&step(path)).await, 1, "{path}");
    }
    for path in ["m.zip//app-1.0", "m.tgz//app-*/", "latest//app-1.0?archive=tgz"] {
        assert_eq!(loader.v(&step(path)).await, 2, "{path}");
    }
    for (path, text) in [
        (format!("m.tar?checksum={sha256}").as_str(), format!(", not sha256:{sha256}").as_str()),
        ("m.zip//absent", "it has no folder absent"),
        ("m.zip//*", "more than one"),
        ("m.zip//../..", "leads out of"),
        ("climbs.zip", "leads out of"),
        ("page.zip", "cannot unpack"),
        ("absent.k", "does not exist"),
    ] {
        loader.refuses(&step(path), &[text]).await;
    }
}

#[tokio::test]
async fn notices_new_content_and_outlasts_the_server() {
    let content = Arc::new(Mutex::new("v = 1"));
    let served = Arc::clone(&content);
    let server = Server::start(None, move |_| match *served.lock() {
        "" => Response::new(503, ""),
        code => Response::new(200, code),
    });
    let (loader, step) = (Loader::new(eager()), spec(format!("http://{}/main.k", server.host())));
    let before = loader.sources(&step).await.remove(0);
    assert_eq!(before.resolved, format!("sha256:{}", hex::encode(Sha256::digest("v = 1"))));
    assert_eq!(server.requests().len(), 1);
    *content.lock() = "v = 2";
    until_moved(&before).await;
    assert_eq!(loader.v(&step).await, 2);
    *content.lock() = "";
    assert_eq!(loader.restart(eager()).v(&step).await, 2);
}

#[tokio::test]
async fn only_a_200_is_the_file() {
    let server = Server::start(None, |request| Response::new(request.target[1..4].parse().unwrap(), ""));
    for status in ["202", "204", "206"] {
        let step = spec(format!("http://{}/{status}.k", server.host()));
        Loader::new(eager()).refuses(&step, &[&format!(": {status} ")]).await;
    }
}

/// KCL would run the files that are left, and the children of the others would be deleted.
#[tokio::test]
async fn a_module_that_has_lost_a_file_in_the_cache_gives_no_result_and_is_fetched_again() {
    let files = [("m/a.k", "_v = [1]"), ("m/b.k", "_v += [option('params').b]"), ("m/z.k", "v = _v"), ("kcl.mod", "")];
    let server =
        Server::start(None, move |_| Response::new(200, zipped(&[&files[..], &[("n/n.k", "v = 3")]].concat())));
    let loader = Loader::new(Policy::default());
    let step = |folder: &str, b: u8| Spec {
        options: Options { arguments: vec![("params".into(), format!(r#"{{"b": {b}}}"#))], ..Options::default() },
        ..spec(format!("http://{}/m.zip//{folder}", server.host()))
    };
    let remove = |path: &str| {
        let found = glob::glob(&format!("{}/content/trees/*/files/{path}", loader.cache.path().display())).unwrap();
        assert_eq!(found.map(|path| fs::remove_file(path.unwrap()).unwrap()).count(), 1);
    };

    // Before a folder is copied out of it.
    assert_eq!(loader.v(&step("n", 0)).await, 3);
    remove("m/b.k");
    let Loaded { program, options, .. } = &loader.load(&step("m", 2)).await.1.unwrap();
    // Before the first look at it.
    remove("b.k");
    assert!(loader.kcl.evaluator().sight(program, options).await.sees_param("b"));
    assert_eq!(loader.kcl.evaluator().run(program, options).await, Err(eval::Error::Incomplete));
    assert_eq!(loader.v(&step("m", 2)).await, json!([1, 2]));
    // Between two calls.
    remove("b.k");
    assert!(loader.run(&step("m", 3)).await.unwrap_err().contains("removed from the cache"));
    assert_eq!(loader.v(&step("m", 3)).await, json!([1, 3]));
}

#[tokio::test]
async fn keeps_credentials_secret_and_their_content_private() {
    let certificate = Certificate::issued();
    let server = Server::start(Some(&certificate), |request| {
        let allowed = is_ada(request) || request.target.ends_with("?token=sesame");
        if allowed { Response::new(200, "v = 1") } else { Response::new(401, "") }
    });
    let loader = Loader::new(Policy { ca_bundle: Some(certificate.bundle().to_owned()), ..Policy::default() });
    let checked = format!("?checksum={}", hex::encode(Sha256::digest("v = 1")));
    for query in ["", &checked] {
        let url = format!("https://{}/main.k{query}", server.host());
        assert_eq!(loader.sources(&spec(url.replace("://", &format!("://{IN_URL}@")))).await[0].name, url);
        assert_eq!(loader.v(&Spec { login: login(""), ..spec(&url) }).await, 1);
        loader.refuses(&spec(&url), &["needs credentials"]).await;
    }
    let url = format!("https://{}/main.k?token=", server.host());
    assert_eq!(loader.sources(&spec(format!("{url}sesame"))).await[0].name, format!("{url}***"));
    assert!(!loader.refuses(&spec(format!("{url}sesame2")), &[]).await.contains("sesame"));
    loader.never_stored("sesame");
    let untrusting = Loader::new(Policy::default());
    untrusting.refuses(&insecure(format!("{url}sesame")), &["unknown authority"]).await;
}

#[tokio::test]
async fn plain_http_is_the_users_to_ask_for_and_the_operators_to_forbid() {
    let server = serve();
    let [plain, secure] = ["http", "https"].map(|scheme| format!("{scheme}://{}/main.k", server.host()));
    let loader = Loader::new(Policy::default());
    loader.refuses(&spec(&secure), &["set the annotation krm.kcl.dev/allow-insecure-source"]).await;
    assert_eq!(loader.v(&insecure(&secure)).await, 1);

    let forbidding = Policy { allow_opt_in: false, ..Policy::default() };
    Loader::new(forbidding.clone()).refuses(&spec(&plain), &["forbidden", "--insecure-registry"]).await;
    let listing = Policy { insecure: vec![server.host().parse().unwrap()], ..forbidding };
    assert_eq!(Loader::new(listing).v(&spec(&plain)).await, 1);
}
