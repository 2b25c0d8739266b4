//! Ways in to private parsers, for `tests/fuzz`.

use serde_json::Value;

use crate::{expression, formats};

pub fn formats(text: &str) {
    for format in
        ["byte", "cidr", "creditcard", "date", "datetime", "duration", "hostname", "ipv4", "ipv6", "isbn", "uri"]
    {
        formats::fits(format, text);
    }
    drop(formats::Url::parse(text));
}

pub fn expression(source: &str, own: &Value) {
    let outcome = expression::with_evaluator(|evaluator| {
        let own = expression::from_json(own, &Value::Null);
        drop(evaluator.parse(source).and_then(|expression| evaluator.run(&expression, &[("self", own)])));
    });
    assert!(outcome.is_ok());
}
