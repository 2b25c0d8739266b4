//! A real registry behind a front that spoils what it serves.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use flatplane_api::package::PackageKind::Configuration;
use flatplane_object::Object;
use flatplane_test_support::registry::{Guard, Registry};
use serde_json::json;

use super::Bystander;
use crate::{harness::*, packages::Shop};

/// What is done to each blob.
#[derive(Clone, Copy, Debug, Default)]
enum Spoil {
    #[default]
    Nothing,
    Truncate,
    /// It gets another digest.
    Change,
    Stall,
}

#[derive(Default)]
struct Front {
    spoil: Mutex<Spoil>,
    stalled: Mutex<Vec<TcpStream>>,
}

impl Front {
    /// Returns where it listens.
    fn start(self: &Arc<Self>, registry: &Registry) -> String {
        let (listener, front) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let (own, registry) = (listener.local_addr().unwrap().to_string(), registry.host().to_owned());
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(front.serve(client, &registry))));
        own
    }

    fn serve(&self, mut client: TcpStream, registry: &str) -> io::Result<()> {
        // Anything else is an attempt at TLS.
        let mut first = [0];
        if client.peek(&mut first)? == 0 || !first[0].is_ascii_uppercase() {
            return client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
        let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let (head, mut answer) = (head.collect::<Vec<_>>().join("\r\n"), Vec::new());
        let mut server = TcpStream::connect(registry)?;
        write!(server, "{head}\r\nconnection: close\r\n\r\n")?;
        server.read_to_end(&mut answer)?;
        let (spoil, near_the_end) = (*self.spoil.lock().unwrap(), answer.len().saturating_sub(20));
        match if head.starts_with("GET ") && head.contains("/blobs/") { spoil } else { Spoil::Nothing } {
            Spoil::Nothing => {}
            Spoil::Truncate => answer.truncate(near_the_end),
            Spoil::Change => answer[near_the_end] ^= 1,
            Spoil::Stall => {
                answer.truncate(near_the_end);
                self.stalled.lock().unwrap().push(client.try_clone()?);
            }
        }
        client.write_all(&answer)
    }
}

#[test]
fn a_registry_that_truncates_changes_or_stalls_leaves_the_old_revision_serving() {
    let (plane, registry) = (Plane::start("spoilt"), block_on(Registry::start(Guard::Plain)));
    let front = Arc::new(Front::default());
    let host = front.start(&registry);
    let flags = ["--insecure-registry", &host, "--insecure-registry", registry.host()];
    let _engine = plane.engine_with(&flags, &own_cache(&plane.dir));
    let world = World::on(&plane, "spoilt");
    let (bystander, shop) = (Bystander::new(&world), Shop::on(&plane, &registry, Configuration, "spoilt"));
    let release = |spoil: Spoil| {
        let tag = format!("{spoil:?}").to_lowercase();
        let revision = shop.push(&tag, json!({}), &[shop.composition(&tag)]);
        *front.spoil.lock().unwrap() = spoil;
        world.put(&shop.id(), "spec", json!({"package": format!("{host}/spoilt:{tag}")}));
        revision
    };
    let good = release(Spoil::Nothing);
    shop.healthy(&good);
    let composition = world.exists(&Object::from_value(shop.composition("")).unwrap().id());

    for (spoil, complaint) in [(Spoil::Change, "has another digest"), (Spoil::Truncate, "the connection failed")] {
        release(spoil);
        assert_mentions(&shop.unhealthy(complaint), &[&format!("revision {} still serves", good.name)]);
        assert_eq!(world.exists(&composition.id()), composition);
    }

    let last = release(Spoil::Stall);
    until(|| front.stalled.lock().unwrap().len(), |count| *count > 0);
    bystander.is_served();
    let other = Shop::on(&plane, &registry, Configuration, "unspoilt");
    let revision = other.push("v1", json!({}), &[]);
    other.install("v1", json!({}));
    other.healthy(&revision);
    assert_eq!(world.exists(&composition.id()), composition);

    // Nothing of what was spoilt has stayed in the cache.
    *front.spoil.lock().unwrap() = Spoil::Nothing;
    front.stalled.lock().unwrap().clear();
    shop.healthy(&last);
    assert_eq!(world.wait_for(&composition.id(), "/spec/pipeline/0/step", "stall").uid(), composition.uid());
    for tag in ["change", "truncate"] {
        world.put(&shop.id(), "spec", json!({"package": format!("{host}/spoilt:{tag}")}));
        world.wait_for(&composition.id(), "/spec/pipeline/0/step", tag);
    }
}
