//! A real Kafka broker, which is its own controller. It takes seconds to start, so tests should share one.

use std::{
    fs,
    net::{Ipv4Addr, UdpSocket},
    path::{Path, PathBuf},
    process::Command,
};

use flatplane_process::Child;

use crate::{port, tls::Certificate, tools};

/// The one user of the listener that wants a login, by PLAIN or SCRAM-SHA-512.
pub const USERNAME: &str = "ada";
/// That user's password.
pub const PASSWORD: &str = "open-sesame";

/// A way in. Its certificate is good only on the loopback address.
#[derive(Clone, Copy, Debug)]
pub enum Listener {
    /// No TLS and no login. Whoever comes this way may do anything.
    Plain,
    /// TLS and SASL.
    Login,
    /// TLS, with the broker's own certificate as the client's.
    ClientCertificate,
}

/// A broker that makes a topic, with one partition, when it is first named. It ends when this process does.
#[derive(Debug)]
pub struct Kafka {
    child: Option<Child>,
    /// For each listener, and last for the controller.
    reservations: [UdpSocket; 4],
    certificate: Certificate,
    folder: PathBuf,
}

impl Kafka {
    /// Starts an empty broker on free ports of this address. `folder` is emptied, and keeps its data and its log.
    pub async fn start(ip: Ipv4Addr, folder: &Path) -> Self {
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder).unwrap();
        let (reservations, certificate) = ([(); 4].map(|()| port::reserve(ip)), Certificate::issued());
        let pem = [certificate.key_file(), certificate.file()].map(|path| fs::read_to_string(path).unwrap());
        fs::write(folder.join("keystore.pem"), pem.concat()).unwrap();
        let mut kafka = Self { child: None, reservations, certificate, folder: folder.to_owned() };
        fs::write(folder.join("server.properties"), kafka.properties()).unwrap();

        let mut format = kafka.java("kafka.tools.StorageTool");
        format.args(["format", "--config", "server.properties", "--cluster-id", "ZmxhdHBsYW5lLXRlc3RzIQ"]);
        format.arg("--add-scram").arg(format!("SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]"));
        let exit = Child::spawn("Kafka's storage tool", format, &folder.join("format.log")).unwrap().exited().await;
        assert!(exit.status.is_some_and(|status| status.success()), "{exit}");
        kafka.restart().await;
        kafka
    }

    /// `IP:PORT`, for `KAFKA_BROKERS`.
    pub fn address(&self, listener: Listener) -> String {
        self.reservations[listener as usize].local_addr().unwrap().to_string()
    }

    /// What its TLS listeners present.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// Kills it. Its topics, its groups and its ports are kept.
    pub fn stop(&mut self) {
        self.child = None;
    }

    /// Starts it again, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.stop();
        let mut command = self.java("kafka.Kafka");
        command.arg("server.properties");
        self.child = Some(tools::start("Kafka", command, &self.folder.join("kafka.log"), "Kafka Server started").await);
    }

    fn java(&self, class: &str) -> Command {
        let jars = tools::folder("kafka");
        assert!(jars.join("pom.xml").exists(), "these tests need Kafka, which scripts/test installs");
        let mut command = Command::new("java");
        // For a quick start in little memory.
        command.args(["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp"]);
        command.arg(jars.join("*")).arg(class).current_dir(&self.folder);
        command
    }

    fn properties(&self) -> String {
        let [plain, login, mutual, controller] = self.reservations.each_ref().map(|it| it.local_addr().unwrap());
        let bundle = self.certificate.bundle().display();
        let modules = "org.apache.kafka.common.security";
        format!(
            "process.roles=broker,controller
            node.id=1
            log.dirs=data
            listeners=PLAIN://{plain},LOGIN://{login},MUTUAL://{mutual},CONTROLLER://{controller}
            listener.security.protocol.map=PLAIN:PLAINTEXT,LOGIN:SASL_SSL,MUTUAL:SSL,CONTROLLER:PLAINTEXT
            inter.broker.listener.name=PLAIN
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@{controller}
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=6000
            num.network.threads=1
            num.io.threads=2
            log.cleaner.enable=false
            log.index.size.max.bytes=65536
            group.initial.rebalance.delay.ms=0
            offsets.topic.num.partitions=1
            offsets.topic.replication.factor=1
            transaction.state.log.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            allow.everyone.if.no.acl.found=true
            super.users=User:ANONYMOUS
            ssl.keystore.type=PEM
            ssl.keystore.location=keystore.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={bundle}
            listener.name.mutual.ssl.client.auth=required
            listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
            listener.name.login.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required \
                user_{USERNAME}=\"{PASSWORD}\";
            listener.name.login.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
            "
        )
    }
}
