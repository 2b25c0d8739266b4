//! One template outside any chart, with Helm's functions.

use flatplane_gotemplate::{Template, Value};

use crate::{Error, functions, world::World};

/// A free-standing template. It is `Send` and `Sync`.
///
/// It differs from a chart's in two ways. Whole numbers in its data are integers. And a missing value prints as nothing
/// in the first place, where Helm cuts `<no value>` out afterwards, even from data that was quoted with it.
#[derive(Debug)]
pub struct Text {
    name: String,
    template: Template,
}

impl Text {
    /// Parses `source`. Errors call it `name`.
    pub fn parse(name: &str, source: &str) -> Result<Self, Error> {
        Ok(Self { name: name.into(), template: functions::parse(name, source)? })
    }

    /// The output with `data` as dot.
    pub fn render(&self, data: &serde_json::Value) -> Result<String, Error> {
        let output = self.template.run(World::default().environment(), |call| {
            call.print_missing_as("");
            call.include(self.name.as_bytes(), &Value::from_json(data))
        });
        let output = output.map_err(|failure| Error::rendering(&self.name, failure))?;
        String::from_utf8(output).map_err(|_| Error::file(&self.name, "its output is not UTF-8"))
    }
}
