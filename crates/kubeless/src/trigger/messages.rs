//! The flags of a KafkaTrigger or a NATSTrigger.

use flatplane_intercept::parse_selector;
use flatplane_object::duration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde_json::{Value, json};

use super::{Fields, Flags};
use crate::{Result, flags::given, show::plain};

/// Those of `trigger kafka` and `trigger nats`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Messages {
    /// The topic or subject to listen to
    #[arg(long, value_name = "TOPIC")]
    trigger_topic: Option<String>,
    /// The labels of the functions that get its messages, as in `function=hello` or `team in (a,b)`
    #[arg(long, value_name = "SELECTOR")]
    function_selector: Option<String>,
    /// Where a message goes after its last attempt. Empty removes it [default: it is tried until it succeeds]
    #[arg(long, value_name = "TOPIC")]
    dead_letter_topic: Option<String>,
    /// How often a handler may fail before the message goes there
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    retry_attempts: Option<i32>,
    /// The first wait after a failure, such as 100ms. Empty removes it
    #[arg(long, value_name = "DURATION")]
    retry_initial_delay: Option<String>,
    /// The longest wait. Empty removes it
    #[arg(long, value_name = "DURATION")]
    retry_max_delay: Option<String>,
}

impl Flags for Messages {
    const REQUIRED: &[(&str, &str)] = &[("topic", "--trigger-topic"), ("functionSelector", "--function-selector")];
    const COLUMNS: &[(&str, &str)] = &[("TOPIC", "topic"), ("FUNCTION SELECTOR", "functionSelector")];

    async fn fields(&self) -> Result<Fields> {
        for (name, delay) in [("initial", &self.retry_initial_delay), ("max", &self.retry_max_delay)] {
            if given(delay).is_some_and(|text| !duration::parse(text).is_ok_and(|delay| !delay.is_zero())) {
                return Err(format!("--retry-{name}-delay: write a duration above zero, such as 500ms or 1m").into());
            }
        }
        let selector = given(&self.function_selector).map(parse_selector).transpose();
        let selector = selector.map_err(|why| format!("--function-selector: {why}"))?;
        let mut fields = Fields::default();
        fields.set(&["topic"], given(&self.trigger_topic));
        fields.set(&["functionSelector"], selector.map(|selector| json!(LabelSelector::from(selector))));
        fields.set_or_clear(&["deadLetterTopic"], &self.dead_letter_topic);
        fields.set(&["retry", "attempts"], self.retry_attempts);
        fields.set_or_clear(&["retry", "initialDelay"], &self.retry_initial_delay);
        fields.set_or_clear(&["retry", "maxDelay"], &self.retry_max_delay);
        Ok(fields)
    }

    fn cell(value: Option<&Value>) -> String {
        let selector = value.and_then(|value| serde_json::from_value::<LabelSelector>(value.clone()).ok());
        selector.and_then(|it| Selector::try_from(it).ok()).map_or_else(|| plain(value), |it| it.to_string())
    }
}
