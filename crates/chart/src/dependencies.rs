//! Which subcharts a render uses, under which names, and what their parents import from them.

use flatplane_gotemplate::{Map, Value};

use crate::{
    Chart, Error,
    metadata::Dependency,
    values::{self, Nulls},
};

/// How many charts one render may use. Aliases within aliases multiply.
const MAX_INSTANCES: usize = 1000;

/// One use of a chart in one render.
pub(crate) struct Instance<'c> {
    pub(crate) chart: &'c Chart,
    /// Its alias, or else its name.
    pub(crate) name: String,
    pub(crate) defaults: Map,
    pub(crate) dependencies: Option<Vec<Dependency>>,
    pub(crate) subcharts: Vec<Instance<'c>>,
}

impl<'c> Instance<'c> {
    /// The chart with the subcharts that the `given` values switch on.
    pub(crate) fn resolve(chart: &'c Chart, given: &Map) -> Result<Self, Error> {
        let count = &mut 0;
        let mut root = Self::new(chart, chart.name(), count)?;
        root.choose_subcharts(given, "", count)?;
        root.import_values()?;
        Ok(root)
    }

    fn new(chart: &'c Chart, name: &str, count: &mut usize) -> Result<Self, Error> {
        *count += 1;
        if *count > MAX_INSTANCES {
            return Err(chart.metadata_error(format!("more than {MAX_INSTANCES} subcharts and aliases are in use")));
        }
        let subcharts = chart.subcharts.iter().map(|subchart| Self::new(subchart, subchart.name(), count));
        Ok(Self {
            chart,
            name: name.into(),
            defaults: values::from_json(&chart.values).as_map().cloned().unwrap_or_else(Map::empty),
            dependencies: chart.metadata.dependencies.clone(),
            subcharts: subcharts.collect::<Result<_, _>>()?,
        })
    }

    /// `prefix` is the path to this chart's values, with a dot at its end.
    fn choose_subcharts(&mut self, given: &Map, prefix: &str, count: &mut usize) -> Result<(), Error> {
        let Some(mut dependencies) = self.dependencies.take() else { return Ok(()) };
        // A chart in charts/ that meets no dependency is used all the same, under its own name.
        self.subcharts.retain(|subchart| !dependencies.iter().any(|listed| listed.is_met_by(&subchart.chart.metadata)));
        for dependency in &dependencies {
            if let Some(chart) = self.chart.subcharts.iter().find(|chart| dependency.is_met_by(&chart.metadata)) {
                self.subcharts.push(Self::new(chart, dependency.used_name(), count)?);
            }
        }
        let values = values::coalesce(self, given, Nulls::Delete)?;
        for dependency in &mut dependencies {
            dependency.enabled = is_enabled(dependency, &values, prefix);
            if dependency.enabled {
                self.chart.check_vendored(&dependency.name)?;
            } else {
                self.subcharts.retain(|subchart| subchart.name != dependency.used_name());
            }
            dependency.name = dependency.used_name().into();
        }
        for subchart in &mut self.subcharts {
            subchart.choose_subcharts(&values, &format!("{prefix}{}.", subchart.name), count)?;
        }
        dependencies.retain(|dependency| dependency.enabled);
        self.dependencies = Some(dependencies).filter(|dependencies| !dependencies.is_empty());
        Ok(())
    }

    /// The parent's own defaults outrank what it imports, and an earlier import outranks a later one.
    fn import_values(&mut self) -> Result<(), Error> {
        self.subcharts.iter_mut().try_for_each(Self::import_values)?;
        let Some(dependencies) = &self.dependencies else { return Ok(()) };
        let (merged, imported) = (values::coalesce(self, &Map::empty(), Nulls::Keep)?, Map::empty());
        for dependency in dependencies {
            for import in &dependency.imports {
                let path = format!("{}.{}", dependency.name, import.child);
                let Some(Value::Map(table)) = values::at(&merged, &path) else { continue };
                let keys = import.parent.rsplit('.').filter(|_| import.parent != ".");
                let placed = keys.fold(values::copy(&table), |inner, key| Map::any([(key, inner.into())]));
                values::underlay(&imported, &placed, Nulls::Keep);
            }
        }
        self.defaults = values::copy(&merged);
        values::underlay(&self.defaults, &imported, Nulls::Keep);
        Ok(())
    }
}

/// The first condition that is a boolean decides. Failing that, it is off if some tag is off and none is on.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let flag = |value| if let Some(Value::Bool(flag)) = value { Some(flag) } else { None };
    let mut conditions = dependency.condition.trim().split(',').filter(|path| !path.is_empty());
    let by_condition = conditions.find_map(|path| flag(values::at(values, &format!("{prefix}{path}"))));
    let by_tags = dependency.tags.iter().filter_map(|tag| flag(values.get("tags")?.as_map()?.get(tag))).max();
    by_condition.or(by_tags).unwrap_or(true)
}
