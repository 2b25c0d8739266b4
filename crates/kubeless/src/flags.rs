//! Flags as Kubeless's Go libraries read them.

use clap::{Arg, builder::BoolishValueParser};

use crate::Result;

/// Makes a flag of `Option<bool>` that is written `--flag`, `--flag=true` or `--flag=false`.
pub fn switch(flag: Arg) -> Arg {
    let flag = flag.num_args(0..=1).require_equals(true).default_missing_value("true");
    flag.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

/// An empty value, as from a script's unset variable, counts as none.
pub(crate) fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

/// The items of a flag that can be repeated, and whose value is a line of CSV.
pub(crate) fn items(flag: &str, values: &[String]) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for value in values.iter().filter(|value| !value.is_empty()) {
        // The value is not quoted: it may be a password.
        items.extend(fields(value).ok_or(format!(r#"{flag}: put quotes around a whole item, as in '"KEY=a,b"'"#))?);
    }
    Ok(items)
}

/// The same, each split at its first `=` or `:`.
pub(crate) fn pairs(flag: &str, values: &[String]) -> Result<Vec<(String, String)>> {
    let pair = |item: String| match item.split_once(['=', ':']).unwrap_or((&item, "")) {
        ("", _) => Err(format!("{flag}: an item has no key; write KEY=VALUE").into()),
        (key, value) => Ok((key.to_owned(), value.to_owned())),
    };
    items(flag, values)?.into_iter().map(pair).collect()
}

fn fields(line: &str) -> Option<Vec<String>> {
    let (mut fields, mut rest) = (Vec::new(), line.chars().peekable());
    loop {
        let mut field = String::new();
        if rest.next_if_eq(&'"').is_some() {
            while let Some(c) = Some(rest.next()?).filter(|c| *c != '"').or_else(|| rest.next_if_eq(&'"')) {
                field.push(c);
            }
        } else {
            field.extend(std::iter::from_fn(|| rest.next_if(|c| *c != ',')));
        }
        fields.push(field);
        match rest.next() {
            None => return Some(fields),
            Some(',') => {}
            Some(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_a_line_of_csv() {
        let read = |text: &str| {
            let pairs = pairs("--env", &[text.to_owned()]).ok()?;
            Some(pairs.iter().map(|(key, value)| format!("{key}<{value}>")).collect::<String>())
        };
        for (text, expected) in [
            ("", Some("")),
            ("a=1,b:x=y,c", Some("a<1>b<x=y>c<>")),
            (r#""a=1,""2""",b={"c":3}"#, Some(r#"a<1,"2">b<{"c":3}>"#)),
            (r#"a={"b":1,"c":2}"#, None),
            (r#""a=1"#, None),
            ("a=1,", None),
            ("=1", None),
        ] {
            assert_eq!(read(text).as_deref(), expected, "{text}");
        }
    }
}
