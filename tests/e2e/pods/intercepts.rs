//! A function on a machine that the cluster cannot connect to.

use std::{convert::identity, fs, net::TcpStream, path::PathBuf, process::Command, time::Duration};

use flatplane_test_support::python::PythonFunction;
use rustix::process::Signal;
use serde_json::json;

use super::{functions::python_in, install::shared, node::*, packages::*};
use crate::{harness::*, intercepts::scene::*};

const NETNS: [&str; 4] = ["ip", "netns", "exec", "laptop"];
const ADDRESS: &str = "192.168.77.2:9443";

/// A network namespace that can connect to the node, and refuses every connection from it.
struct Laptop {
    dir: PathBuf,
    _function: PythonFunction,
}

impl Laptop {
    fn open() -> Self {
        let script = "ip netns add laptop
            ip link add to-laptop type veth peer name eth0 netns laptop
            ip addr add 192.168.77.1/24 dev to-laptop
            ip link set to-laptop up
            ip -n laptop addr add 192.168.77.2/24 dev eth0
            ip -n laptop link set eth0 up
            ip -n laptop link set lo up
            ip -n laptop route add default via 192.168.77.1
            ip netns exec laptop nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; };
                add rule ip wall in iifname eth0 ct state new drop'";
        run("sh", &["-ec", script]);
        let flags = ["--insecure", "--name=laptop", "--address", ADDRESS];
        let function = block_on(PythonFunction::start_under(&NETNS, &flags));
        TcpStream::connect_timeout(&ADDRESS.parse().unwrap(), Duration::from_secs(1)).unwrap_err();
        Self { dir: folder(), _function: function }
    }

    fn intercept(&self, user: &str) -> Process {
        let admin = kubectl(&["config", "view", "--raw"]).unwrap();
        fs::write(self.dir.join(user), acting_as(&admin, user)).unwrap();
        let mut command = Command::new(NETNS[0]);
        command.args(&NETNS[1..]).args([env!("CARGO_BIN_EXE_flatplane"), "intercept", "debugged", "--to", ADDRESS]);
        command.args(["--for", "app.debugged.test/app", "-n", "debugged", "--record", "calls", "--kubeconfig", user]);
        Process::spawn(&self.dir, command)
    }
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_laptop_answers_for_a_function_in_a_pod() {
    let (world, laptop) = (shared("debugged"), Laptop::open());
    let function = install("Function", "debugged", &function("debugged", "v1.0.0", identity), None);
    world.patch(&function, json!({"metadata": {"annotations": {"flatplane.dev/timeout": "5s"}}}));
    world.define("App", "Namespaced");
    world.put(&world.core("Secret", "cloud"), "stringData", json!({"token": "hush-credential"}));
    let mut step = python_in("debugged", EITHER);
    let secret = json!({"namespace": "debugged", "name": "cloud"});
    step["credentials"] = json!([{"name": "cloud", "source": "Secret", "secretRef": secret}]);
    world.compose("App", [step]);
    healthy(&function);

    // The Deployment is ready only once the test gives it the Secret that it mounts.
    let pod = json!({
        "metadata": {"labels": {"app": "first"}},
        "spec": {
            "containers": [{"name": "a", "image": format!("{REGISTRY}/busybox:1"), "envFrom": [{"secretRef": {"name": "go"}}]}],
            "terminationGracePeriodSeconds": 0,
        },
    });
    let first = json!({"selector": {"matchLabels": {"app": "first"}}, "template": pod});
    let requests = laptop.dir.join("requests");
    let usual =
        "want('s', 'Secret', stringData={'t': req.credentials['cloud'].credential_data.data['token'].decode()})";
    let local = format!(
        "keep({requests:?})\n{usual}\nwant('first', 'Deployment', apiVersion='apps/v1', spec={first})\n\
         if seen('first').get('status', {{}}).get('readyReplicas'): want('second')"
    );
    let spec = json!({"usual": usual, "laptop": local});
    let [app, other] = ["app", "other"].map(|name| world.composite(&world.id("App", name), spec.clone()));
    world.ready(&app);
    world.ready(&other);

    for (user, role) in [("editor", "edit"), ("viewer", "view"), ("developer", "intercept")] {
        let (role, name) = (format!("--clusterrole=crossplane-{role}"), format!("--user={user}"));
        kubectl(&["create", "clusterrolebinding", &format!("debugged-{user}"), &role, &name]).unwrap();
    }
    for user in ["editor", "viewer"] {
        assert_mentions(&failure(laptop.intercept(user)), &["cannot create resource", "crossplane-intercept"]);
    }
    let neighbour = world.exists(&other);

    let client = laptop.intercept("developer");
    assert_mentions(&client.says("step script (secrets withheld): 2 desired"), &["begins with 1 composite"]);
    assert_mentions(&kubectl(&["get", "intercepts"]).unwrap(), &["debugged", "developer", "Active"]);
    world.wait_for(&app, "/status/out/by", "laptop");
    assert_eq!(world.get(&world.map("app-second")), None);
    world.put(&world.core("Secret", "go"), "data", json!({}));
    let second = world.exists(&world.map("app-second"));

    world.patch(&app, json!({"spec": {"laptopTakes": 7, "laptop": format!("{local}\nshow(paused=True)")}}));
    world.wait_for(&app, "/status/out/paused", true);

    let intercept = intercept_of(&client);
    client.signal(Signal::KILL);
    world.gone(&intercept);
    world.wait_for(&app, "/status/out/by", "usual");
    world.condition(&app, HELD, true, "ConfigMap debugged/app-second");
    world.wait(&app, |app| app.condition(INTERCEPTED).is_none());
    world.assert_alive(&second);
    assert_eq!(world.exists(&other), neighbour);

    // All that the client unsealed is in what it recorded, and all that it sent on is in `requests`.
    let found =
        |text: &str| attempt(Command::new("grep").args(["-rac", text, "requests", "calls"]).current_dir(&laptop.dir));
    found("flatplane-withheld").unwrap();
    ["hush-", "aHVzaC"].into_iter().for_each(|secret| _ = found(secret).unwrap_err());
    [app, other].iter().for_each(|composite| world.delete(composite));
}
