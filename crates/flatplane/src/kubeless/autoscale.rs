//! `flatplane autoscale`.

use flatplane_kubeless::autoscale::{self, Rule};

use super::{Family, Listing, print, report_edit, warn};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Give a function a rule, in place of the one that it has.
    Create {
        /// The function's name
        name: String,
        #[command(flatten)]
        rule: Rule,
    },
    /// List the autoscalers of functions.
    #[command(visible_alias = "ls")]
    List(Listing),
    /// Remove a function's rule.
    Delete {
        /// The function's name
        name: String,
    },
}

pub(crate) async fn run(Family { command, place, .. }: Family<Command>) -> anyhow::Result<()> {
    let at = place.open().await?;
    match command {
        Command::Create { name, rule } => report_edit(&autoscale::create(&at, &name, &rule, &warn).await?),
        Command::Delete { name } => report_edit(&autoscale::delete(&at, &name).await?),
        Command::List(listing) => {
            let scalers = autoscale::list(&at).await?;
            match listing.format() {
                Some(format) => format.print_each(scalers),
                None => print(autoscale::table(&scalers).to_string()),
            }
        }
    }
}
