//! Functions and their autoscalers.

use flatplane_object::yaml::read_objects;
use flatplane_test_support::web::{Response, Server};
use serde_json::json;

use super::*;
use crate::intercepts::scene::acting_as;

#[test]
fn a_dry_run_needs_no_cluster_and_takes_every_kind_of_source() {
    let shell = Shell::new("cli-dry");
    shell.write("needs.txt", "yaml==1\n");
    let all = r#"-d needs.txt -e A=1,B:x=y --env "C=1,2" -l team=red --secrets db.v1 --service-account runner
        --node-selectors disk:ssd --memory 1Mi --memory 128Mi --cpu 500m --timeout 9 --port 81 --servicePort 80
        --headless=true --image-pull-policy Never --bundles a,b -n shop --dryrun"#;
    let amounts = json!({"memory": "128Mi", "cpu": "500m"});
    let container = json!({
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "x=y"}, {"name": "C", "value": "1,2"}],
        "resources": {"requests": amounts, "limits": amounts}, "imagePullPolicy": "Never",
        "volumeMounts": [{"name": "db-v1-vol", "mountPath": "/db.v1"}],
    });
    let pod = json!({
        "containers": [container], "serviceAccountName": "runner", "nodeSelector": {"disk": "ssd"},
        "volumes": [{"name": "db-v1-vol", "secret": {"secretName": "db.v1"}}],
    });
    let expected = json!({
        "apiVersion": "kubeless.io/v1beta1", "kind": "Function",
        "metadata": {
            "name": "f", "namespace": "shop", "annotations": {"flatplane.dev/bundles": "a,b"},
            "labels": {"created-by": "kubeless", "function": "f", "team": "red"},
        },
        "spec": {
            "runtime": "python3.8", "handler": "m.h", "timeout": "9", "deps": "yaml==1\n",
            "function": SOURCE, "function-content-type": "text", "checksum": SOURCE_CHECKSUM,
            "deployment": {"spec": {"template": {"spec": pod}}},
            "service": {"clusterIP": "None", "ports": [{"port": 80, "targetPort": 81}]},
        },
    });
    assert_eq!(shell.json(&format!("{DEPLOY} {all}")), expected);
    let both = read_objects(shell.ok(&format!("{DEPLOY} {all} --schedule @daily")).as_bytes()).unwrap();
    assert_eq!(both[0].object.as_value(), &expected);
    assert_eq!(spec(both[1].object.clone()), json!({"function-name": "f", "schedule": "@daily"}));

    let web =
        Server::start(None, |request| Response::new(if request.target.contains("gone") { 404 } else { 200 }, SOURCE));
    let url = format!("http://{}", web.host());
    for (file, content_type) in [("m.bin", "base64"), ("m.zip", "base64+zip"), ("m.tgz", "base64+compressedtar")] {
        shell.write(file, [0xff]);
        let spec = &shell.json(&format!("{DEPLOY} -f {file} --dryrun"))["spec"];
        assert_eq!([&spec["function"], &spec["function-content-type"]], ["/w==", content_type]);
    }
    for (path, content_type) in [("m.py", "url"), ("m.zip?a=b", "url+zip"), ("m.tar.xz", "url+compressedtar")] {
        let (url, spec) = (format!("{url}/{path}"), shell.json(&format!("{DEPLOY} -f {url}/{path} --dryrun")));
        let found = ["function", "function-content-type", "checksum"].map(|key| spec["spec"][key].as_str().unwrap());
        assert_eq!(found, [&url, content_type, SOURCE_CHECKSUM]);
    }

    shell.write("big.py", vec![b'#'; 2 << 20]);
    for (flags, why) in [
        ("-f big.py", "a ConfigMap holds 1 MiB"),
        ("-f .", "is a folder"),
        ("-d m.bin", "not UTF-8"),
        ("--handler h", "MODULE.FUNCTION"),
        ("--memory lots", "--memory lots"),
        ("--timeout 1m", "whole number of seconds"),
        ("--port 0", "from 1 to 65535"),
        ("--schedule 61~*~*~*~*", "is not from 0 to 59"),
    ] {
        shell.fails(&format!("{DEPLOY} --dryrun {flags}"), why);
    }
    assert!(!shell.fails(&format!("{DEPLOY} -f {url}/gone?token=hush --dryrun"), "404").contains("hush"));
    shell.fails("function deploy f -r go --dryrun", "give --handler and --from-file");
    shell.warns(&format!("{DEPLOY} --runtime-image mine:1 --dryrun"), "--from-file and --dependencies have no effect");
    shell.fails(DEPLOY, "found no cluster");
}

#[test]
fn a_function_is_deployed_shown_and_deleted() {
    let (site, shell) = Shell::at("cli-life");
    let (function, trigger) = (id(&site, "Function", "f"), id(&site, "CronJobTrigger", "f"));
    shell.fails(&format!("{DEPLOY} -r cobol"), "the Runtimes are [go");
    let scheduled = format!("{DEPLOY} --schedule @daily");
    assert_eq!(shell.ok(&scheduled), "function/f created\ncronjobtrigger/f created\n");
    let first = site.exists(&function);
    assert!(site.exists(&trigger).is_controlled_by(&first));
    shell.fails(&format!("{DEPLOY} --timeout 1"), "already exists");
    assert_eq!(spec(site.exists(&function)), spec(first));

    site.condition(&function, "Ready", false, "waiting for its Pods");
    assert_mentions(
        &shell.fails("function call f", "the call failed"),
        &["not ready. RollingOut: waiting for its Pods"],
    );
    shell.fails("function logs f", "has a log to show. RollingOut");
    shell.fails("function update f --wait 1s", "not ready after 1s: RollingOut");
    assert_mentions(&shell.rows("function ls")[0], &["f cli-life m.h python3.8 - 0/", " NOT READY RollingOut"]);
    assert_mentions(&shell.ok("function describe f"), &["Service/f", "Synced=True", "Ready=False RollingOut: waiting"]);
    assert_mentions(
        &shell.rows("function list f -o wide")[0],
        &["created-by=kubeless,function=f waiting for its Pods"],
    );
    assert_eq!(shell.json("function list")[0]["spec"], shell.json("function describe f")["spec"]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| shell.ok("function update f --timeout 7 --wait"));
        site.wait_for(&site.deployment(), "/spec/template/spec/terminationGracePeriodSeconds", 17);
        site.roll_out();
        assert_eq!(waiting.join().unwrap(), "function/f updated\nfunction/f ready\n");
    });
    shell.fails("function update f --bundles nothing --timeout 8 --wait", "UnknownBundle");

    for command in ["call", "logs", "logs -f", "describe", "list", "update", "delete"] {
        shell.fails(&format!("function {command} g"), "there is no Function g in the namespace cli-life");
    }
    for name in ["../functions", "f?x", "~"] {
        shell.fails(&format!("function delete {name}"), "is not a name");
    }
    // The schedule of the first does not get in the way of the second, however slow the garbage collector is.
    assert_eq!(shell.ok("function delete f"), "function/f deleted\n");
    shell.ok(&scheduled);
    assert!(site.exists(&trigger).is_controlled_by(&site.exists(&function)));

    site.author();
    let author = Shell::on("cli-life", &acting_as(&site.plane.kubeconfig(), "author"));
    author.warns(&DEPLOY.replace(" f ", " g "), "--runtime is not checked");
    assert_eq!(author.rows("function list").len(), 2);
}

#[test]
fn an_update_changes_only_what_is_given_and_loses_no_other_edit() {
    let (site, shell) = Shell::at("cli-update");
    let own = json!({"env": [{"name": "OLD", "value": "1"}], "resources": {"limits": {"cpu": "1"}}, "newer": true});
    let pod = json!({"containers": [own, {"name": "side", "image": "side"}]});
    let function = site.apply(&site.source_function(json!({
        "podDisruptionBudget": {"maxUnavailable": 1}, "unclaimed": [1], "timeout": 5,
        "deployment": {"spec": {"replicas": 2, "template": {"spec": pod}}},
        "service": {"ports": [{"name": "web", "port": 80, "targetPort": 81}]},
    })));
    let (id, mut expected) = (function.id(), spec(function));
    assert_eq!(shell.ok("function update f"), "function/f unchanged\n");
    assert_eq!(shell.json("function update f --timeout 1 --dryrun")["spec"]["timeout"], "1");
    shell.warns("function update f -f m.py --memory 64Mi --port 82 -e NEW=2", "removes OLD");
    (expected["function"], expected["checksum"]) = (json!(SOURCE), json!(SOURCE_CHECKSUM));
    (expected["function-content-type"], expected["service"]["ports"][0]["targetPort"]) = (json!("text"), json!(82));
    expected["deployment"]["spec"]["template"]["spec"]["containers"][0] = json!({
        "env": [{"name": "NEW", "value": "2"}], "newer": true,
        "resources": {"limits": {"cpu": "1", "memory": "64Mi"}, "requests": {"memory": "64Mi"}},
    });
    assert_eq!(spec(site.exists(&id)), expected);

    std::thread::scope(|scope| {
        for secret in ["a", "b", "c", "d", "e", "a"].map(|name| format!("function update f --secrets {name}")) {
            let shell = &shell;
            scope.spawn(move || shell.ok(&secret));
        }
    });
    assert_eq!(site.exists(&id).items(&["spec", "deployment", "spec", "template", "spec", "volumes"]).len(), 5);
}

#[test]
fn an_autoscaling_rule_becomes_an_autoscaler() {
    let (site, shell) = Shell::at("cli-scale");
    shell.ok(&format!("{DEPLOY} --cpu 100m"));
    shell.fails("autoscale create f --min 2 --value 70", "--max 1 is less than --min 2");
    shell.fails("autoscale create f --value 70%", "whole percentage");
    shell.ok("autoscale create f --min 2 --max 5 --value 70");
    until(|| shell.rows("autoscale ls"), |rows| *rows == ["f cli-scale f 2 5 cpu 70"]);
    shell.warns("autoscale create f --max 3 --metric qps --value 2k", "needs an adapter");
    until(|| shell.rows("autoscale list"), |rows| *rows == ["f cli-scale f 1 3 function_calls 2k"]);
    assert_eq!(shell.json("autoscale list")["kind"], "HorizontalPodAutoscaler");
    shell.ok("autoscale delete f");
    site.gone(&site.here("autoscaling/v2", "HorizontalPodAutoscaler", "f"));
    shell.fails("autoscale delete f", "no autoscaling rule");
}

/// The API server proxies to no loopback address, so a server of the test's stands where the Pod would answer.
#[test]
fn a_call_has_the_event_headers_and_is_never_repeated() {
    let site = site("cli-call");
    site.deploy(json!({}));
    let service = site.exists(&site.core("Service", "f")).as_value().to_string();
    let web = Server::start(None, move |request| match (request.target.split_once("/services/"), &*request.body) {
        (Some((_, "f:http-function-port/proxy/")), b"busy") => Response::new(503, "try later"),
        (Some((_, "f:http-function-port/proxy/")), body) => {
            Response::new(200, [request.method.as_bytes(), body].concat())
        }
        (Some(_), _) => Response::new(200, service.clone()),
        (None, _) => Response::new(403, ""),
    });
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", web.host())}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    });
    let shell = Shell::on("cli-call", &kubeconfig.to_string());
    assert_eq!(shell.ok(r#"function call f -d {"a":1} --context a"#), "POST{\"a\":1}\n");
    assert_eq!(shell.ok("function --context a call f --data -1"), "POST-1\n");
    assert_eq!(shell.ok("-d function call f --context a"), "GET\n");
    shell.fails("function call f -d busy --context a", "503 Service Unavailable: try later");

    let calls: Vec<_> = web.requests().into_iter().filter(|it| it.target.ends_with("/proxy/")).collect();
    let [json, form, _, _] = &calls.iter().map(|call| &call.headers).collect::<Vec<_>>()[..] else {
        panic!("{calls:?}")
    };
    assert_eq!([&json["content-type"], &json["event-type"]], ["application/json"; 2]);
    assert_eq!([&form["content-type"], &form["event-type"]], ["application/x-www-form-urlencoded"; 2]);
    assert_eq!(json["event-namespace"], "cli.kubeless.io");
    assert_ne!(json["event-id"], form["event-id"]);
    json["event-time"].parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn the_commands_say_how_to_turn_serverless_on() {
    let shell = Shell::on("cli-off", Plane::shared().0.cluster.lock().unwrap().kubeconfig());
    let others = ["function list", "function call f", "function delete f", "trigger nats list", "autoscale list"];
    for command in others.into_iter().chain([DEPLOY]) {
        assert_mentions(&shell.fails(command, "source functions are off"), &["serverless.enabled", "--serverless"]);
    }
}
