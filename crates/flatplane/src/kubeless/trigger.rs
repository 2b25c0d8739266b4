//! `flatplane trigger`.

use clap::{Arg, builder::Resettable};
use flatplane_kubeless::trigger::{self, Cron, Flags, Http, Messages};
use flatplane_messages::{Broker, KafkaSettings, NatsSettings};
use flatplane_object::Kind;

use super::{Family, Listing, Place, Write, print, report, report_edit};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Expose a function through an Ingress or an HTTPRoute.
    #[command(subcommand)]
    Http(Verb<Http>),
    /// Call a function on a schedule.
    #[command(subcommand)]
    Cronjob(Verb<Cron>),
    /// Send the messages of a Kafka topic to functions.
    #[command(subcommand)]
    Kafka(Brokered<Kafka>),
    /// Send the messages of a NATS subject to functions.
    #[command(subcommand)]
    Nats(Brokered<Nats>),
}

#[derive(clap::Subcommand)]
pub(crate) enum Verb<F: Flags> {
    /// Create a trigger.
    Create(Write<F>),
    /// Change what the flags give, and keep the rest.
    Update(Write<F>),
    /// Delete a trigger, and what was made for it.
    Delete {
        /// The trigger's name
        name: String,
    },
    /// List triggers, and whether they work.
    #[command(visible_alias = "ls")]
    List(Listing),
}

#[derive(clap::Subcommand)]
pub(crate) enum Brokered<B: clap::Args> {
    #[command(flatten)]
    Trigger(Verb<Messages>),
    /// Send one message, straight to the broker.
    Publish {
        /// The topic or subject
        #[arg(long)]
        topic: String,
        /// The message's body
        #[arg(long, alias = "data", value_name = "TEXT", allow_hyphen_values = true)]
        message: String,
        #[command(flatten)]
        broker: B,
    },
}

#[derive(clap::Args)]
#[command(mut_arg("kafka_brokers", |flag| address(flag, "brokers")))]
pub(crate) struct Kafka {
    #[command(flatten)]
    settings: KafkaSettings,
}

#[derive(clap::Args)]
#[command(mut_arg("nats_url", |flag| address(flag, "url")))]
pub(crate) struct Nats {
    #[command(flatten)]
    settings: NatsSettings,
}

/// The controller's default is a name that only Pods know.
fn address(flag: Arg, alias: &'static str) -> Arg {
    flag.default_value(Resettable::Reset).required(true).visible_alias(alias)
}

pub(crate) async fn run(Family { command, place, .. }: Family<Command>) -> anyhow::Result<()> {
    let (broker, topic, message) = match command {
        Command::Http(verb) => return verb.run(trigger::http_kind(), &place).await,
        Command::Cronjob(verb) => return verb.run(trigger::cron_kind(), &place).await,
        Command::Kafka(Brokered::Trigger(verb)) => return verb.run(trigger::kafka_kind(), &place).await,
        Command::Nats(Brokered::Trigger(verb)) => return verb.run(trigger::nats_kind(), &place).await,
        Command::Kafka(Brokered::Publish { topic, message, broker }) => {
            (Broker::kafka(&broker.settings)?, topic, message)
        }
        Command::Nats(Brokered::Publish { topic, message, broker }) => {
            (Broker::nats(&broker.settings)?, topic, message)
        }
    };
    place.warn_unused("publish");
    broker.publish(&topic, message).await?;
    print(format!("published to {topic}\n"))
}

impl<F: Flags> Verb<F> {
    async fn run(self, kind: Kind, place: &Place) -> anyhow::Result<()> {
        match self {
            Self::Create(Write { name, flags, dry_run, wait }) => {
                let (namespace, server) = place.offline().await?;
                let new =
                    trigger::manifest(&kind.in_namespace(Some(&namespace), &name), &flags, server.as_deref()).await?;
                if let Some(format) = dry_run.format() {
                    return format.print_each([new]);
                }
                let at = place.open().await?;
                let created = trigger::create(&at, &new).await?;
                report(&kind, &name, "created")?;
                wait.until_ready(&at, &created).await
            }
            Self::Update(Write { name, flags, dry_run, wait }) => {
                let (at, format) = (place.open().await?, dry_run.format());
                let edit = trigger::update(&at, &kind, &name, &flags, format.is_some()).await?;
                if let Some(format) = format {
                    return format.print_each([edit.after]);
                }
                report_edit(&edit)?;
                wait.until_ready(&at, &edit.after).await
            }
            Self::Delete { name } => {
                place.open().await?.delete(&kind, &name).await?;
                report(&kind, &name, "deleted")
            }
            Self::List(listing) => {
                let triggers = place.open().await?.list(&kind, &[]).await?;
                match listing.format() {
                    Some(format) => format.print_list(triggers),
                    None => print(trigger::table::<F>(&triggers, listing.is_wide()).to_string()),
                }
            }
        }
    }
}
