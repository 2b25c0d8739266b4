//! A function's `horizontalPodAutoscaler`.

use flatplane_object::{Kind, Object, is_zero, quantity::Quantity};
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::{
    Edit, Namespace, Result, Warn,
    function::{self, flags},
    show::{Table, plain},
};

const FIELD: [&str; 2] = ["spec", "horizontalPodAutoscaler"];
/// What a rule replaces, in every version of the kind.
const RULE: [&str; 4] = ["minReplicas", "maxReplicas", "metrics", "targetCPUUtilizationPercentage"];

/// The flags of `autoscale create`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Rule {
    /// The fewest replicas
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..))]
    min: i32,
    /// The most replicas
    #[arg(long, value_name = "N", default_value_t = 1)]
    max: i32,
    /// What to scale by
    #[arg(long, default_value = "cpu")]
    metric: Metric,
    /// Its target: for cpu a percentage of the request, and for qps a quantity
    #[arg(long)]
    value: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Metric {
    Cpu,
    Qps,
}

impl Rule {
    fn metric(&self, function: &str) -> Result<Value> {
        let value = &self.value;
        if self.metric == Metric::Cpu {
            let percent = value.parse::<i32>().ok().filter(|percent| *percent > 0);
            let percent = percent.ok_or(format!("--value {value}: write a whole percentage above zero, such as 70"))?;
            let target = json!({"type": "Utilization", "averageUtilization": percent});
            return Ok(json!({"type": "Resource", "resource": {"name": "cpu", "target": target}}));
        }
        if !value.parse::<Quantity>().is_ok_and(|amount| amount.to_f64() > 0.0) {
            return Err(format!("--value {value}: write a quantity above zero, such as 10 or 2k").into());
        }
        let source = json!({
            "describedObject": {"apiVersion": "v1", "kind": "Service", "name": function},
            "metric": {"name": "function_calls"},
            "target": {"type": "Value", "value": value},
        });
        Ok(json!({"type": "Object", "object": source}))
    }
}

/// Gives the function this rule in place of any other. The rest of its autoscaler, such as `behavior`, stays.
pub async fn create(at: &Namespace, name: &str, rule: &Rule, warn: Warn<'_>) -> Result<Edit> {
    if rule.max < rule.min {
        return Err(format!("--max {} is less than --min {}", rule.max, rule.min).into());
    }
    let (kind, metric) = (function::kind(), rule.metric(name)?);
    let edit = at.edit(&kind, name, false, |function| {
        let mut scaler = flags::part(function.get(&FIELD));
        RULE.iter().for_each(|field| _ = scaler.remove(&["spec", field]));
        scaler.set(&["apiVersion"], hpa().api_version());
        scaler.set(&["kind"], hpa().name());
        for (field, value) in RULE.iter().zip([json!(rule.min), json!(rule.max), json!([metric])]) {
            scaler.set(&["spec", field], value);
        }
        function.set(&FIELD, scaler);
        Ok(())
    });
    let edit = edit.await?;
    let has_cpu =
        ["requests", "limits"].iter().any(|it| flags::container(&edit.after).get(&["resources", it, "cpu"]).is_some());
    match rule.metric {
        Metric::Cpu if has_cpu => {}
        Metric::Cpu => {
            warn("the function requests no CPU, so it scales only if a Bundle or a LimitRange does; see --cpu".into())
        }
        Metric::Qps => warn("qps needs an adapter that serves the Service's custom metric function_calls".into()),
    }
    Ok(edit)
}

/// Removes the function's own rule.
pub async fn delete(at: &Namespace, name: &str) -> Result<Edit> {
    let remove = |function: &mut Object| {
        let scaler = flags::part(function.remove(&FIELD).as_ref());
        if RULE.iter().filter_map(|field| scaler.get(&["spec", field])).all(is_zero) {
            return Err(format!("the function {name} has no autoscaling rule of its own").into());
        }
        Ok(())
    };
    at.edit(&function::kind(), name, false, remove).await
}

/// The autoscalers that were made for functions.
pub async fn list(at: &Namespace) -> Result<Vec<Object>> {
    at.list(&function::kind(), &[]).await?;
    at.select(&hpa(), &ListParams::default().labels("created-by=kubeless")).await
}

/// One row for each.
pub fn table(scalers: &[Object]) -> Table {
    let mut table = Table::new(&["NAME", "NAMESPACE", "TARGET", "MIN", "MAX", "METRIC", "VALUE"]);
    for scaler in scalers {
        let sources = scaler.items(&["spec", "metrics"]).iter().filter_map(Value::as_object).flat_map(|it| it.values());
        let sources: Vec<&Value> = sources.filter(|source| source.is_object()).collect();
        let column = |pointers: &[&str]| {
            let cells = sources.iter().map(|source| plain(pointers.iter().find_map(|it| source.pointer(it))));
            cells.collect::<Vec<_>>().join(",")
        };
        let fields: [&[&str]; 3] =
            [&["spec", "scaleTargetRef", "name"], &["spec", "minReplicas"], &["spec", "maxReplicas"]];
        let (metric, value) = (
            column(&["/name", "/metric/name"]),
            column(&["/target/averageUtilization", "/target/averageValue", "/target/value"]),
        );
        table.add(scaler, fields.map(|path| plain(scaler.get(path))).into_iter().chain([metric, value]));
    }
    table
}

fn hpa() -> Kind {
    Kind::new("autoscaling/v2", "HorizontalPodAutoscaler")
}
