//! The flags of a CronJobTrigger.

use serde_json::Value;

use super::{Fields, Flags, Override, inline_or_file};
use crate::{Result, flags::given, schedule};

/// Those of `trigger cronjob`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Cron {
    /// The function to call
    #[arg(long, alias = "function-name", value_name = "NAME")]
    function: Option<String>,
    /// When, such as "0 * * * *" or @hourly
    #[arg(long, value_name = "CRON")]
    schedule: Option<String>,
    /// The schedule's zone, such as Europe/Paris. Empty removes it
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// What to send. null removes it
    #[arg(long, short, value_name = "JSON")]
    payload: Option<String>,
    /// The same from a file
    #[arg(long, short = 'f', value_name = "FILE|URL")]
    payload_from_file: Option<String>,
    #[command(flatten)]
    part: Override,
}

impl Flags for Cron {
    const REQUIRED: &[(&str, &str)] = &[("function-name", "--function"), ("schedule", "--schedule")];
    const COLUMNS: &[(&str, &str)] = &[("SCHEDULE", "schedule"), ("FUNCTION NAME", "function-name")];

    async fn fields(&self) -> Result<Fields> {
        given(&self.schedule).map(schedule::check).transpose()?;
        let payload = inline_or_file("--payload", given(&self.payload), &self.payload_from_file).await?;
        let payload = payload.map(|(flag, text)| {
            serde_json::from_str::<Value>(&text).map_err(|error| format!("{flag}: it is not JSON: {error}"))
        });
        let mut fields = Fields::default();
        fields.set(&["function-name"], given(&self.function));
        fields.set(&["schedule"], given(&self.schedule));
        fields.set_or_clear(&["timeZone"], &self.time_zone);
        fields.set(&["payload"], payload.transpose()?);
        fields.set(&["override"], self.part.value().await?);
        Ok(fields)
    }
}
