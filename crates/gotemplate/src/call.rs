//! One run as a function sees it: the budget, the clock, randomness, the embedder's state and the other templates.

use std::{any::Any, mem, net::IpAddr, time::SystemTime};

use flatplane_object::gofmt;

use crate::{
    Failure, Limit, Map, Str, Template, Value, exec,
    limits::{MAX_ALLOCATED, MAX_CALL_DEPTH, MAX_LIST, MAX_STEPS, MAX_STRING, MAX_VALUE_DEPTH},
    parse::is_blank,
    template::Definition,
};

/// What a map's entry is taken to occupy, apart from the bytes of its key.
pub(crate) const ENTRY_SIZE: usize = 96;

/// Reading this many bytes is one step.
pub(crate) const BYTES_PER_STEP: usize = 128;

/// The world outside a template.
pub trait Host {
    /// The time.
    fn now(&self) -> SystemTime;

    /// Fills `bytes` with randomness that is good enough for passwords and keys.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure>;

    /// The addresses of a host, for sprig's `getHostByName`.
    fn lookup_host(&self, name: &str) -> Result<Vec<IpAddr>, Failure>;

    /// Asked after each function, and can fail it with a reason of its own: that it read the clock, say.
    fn after_call(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// What the embedder lends to one run.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// The clock and randomness.
    pub host: &'a dyn Host,
    /// Whatever the embedder's own functions need, for [`Call::state`]; `&()` if nothing. What they change goes in a
    /// `Cell` or `RefCell`.
    pub state: &'a dyn Any,
}

/// The run that a function is called in.
pub struct Call<'a> {
    pub(crate) template: &'a Template,
    /// Those being [evaluated](Self::evaluate), the innermost last.
    evaluating: Vec<&'a Template>,
    pub(crate) environment: Environment<'a>,
    pub(crate) no_value: &'static str,
    pub(crate) steps: usize,
    allocated: usize,
    pub(crate) depth: usize,
    pub(crate) read_clock: bool,
    pub(crate) read_randomness: bool,
    /// Every cycle passes through one of these, since a list or a new map can hold only older values.
    pub(crate) linked: Vec<Map>,
    pub(crate) regexps: crate::sprig::Compiled,
}

impl<'a> Call<'a> {
    pub(crate) fn new(template: &'a Template, environment: Environment<'a>) -> Self {
        let (read_clock, read_randomness) = (false, false);
        Self {
            template,
            evaluating: Vec::new(),
            environment,
            no_value: "<no value>",
            steps: 0,
            allocated: 0,
            depth: 0,
            read_clock,
            read_randomness,
            linked: vec![],
            regexps: Default::default(),
        }
    }

    /// The [`Environment::state`], which must be a `T`.
    pub fn state<T: Any>(&self) -> Result<&'a T, Failure> {
        self.environment.state.downcast_ref().ok_or_else(|| "this function is not available here".into())
    }

    /// The time. The run's [`Outcome`](crate::Outcome) will say that it was read.
    pub fn now(&mut self) -> SystemTime {
        self.read_clock = true;
        self.environment.host.now()
    }

    /// Random bytes. The run's [`Outcome`](crate::Outcome) will say that they were read.
    pub fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), Failure> {
        self.read_randomness = true;
        self.environment.host.fill_random(bytes)
    }

    /// The addresses of a host. The answer may change, so it counts as randomness.
    pub fn lookup_host(&mut self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        self.read_randomness = true;
        self.environment.host.lookup_host(name)
    }

    /// A uniformly random number below `bound`, or 0 if that is 0.
    pub fn random_below(&mut self, bound: u64) -> Result<u64, Failure> {
        let mut bytes = [0; 16];
        self.fill_random(&mut bytes)?;
        // With 128 bits the bias of a remainder is below 2^-64.
        Ok(u128::from_le_bytes(bytes).checked_rem(bound.into()).unwrap_or(0) as u64)
    }

    /// Executes the template called `name` and returns its output, as Go's `ExecuteTemplate` does.
    pub fn include(&mut self, name: &[u8], data: &Value) -> Result<Vec<u8>, Failure> {
        self.check_depth()?;
        let Some((name, body)) = self.find(name) else {
            let (name, outermost) = (gofmt::quote(name), gofmt::quote(&self.template.name));
            return Err(format!("template: no template {name} associated with template {outermost}").into());
        };
        let mut out = Vec::new();
        exec::run(self, &mut out, name, body, data.clone())?;
        Ok(out)
    }

    /// Executes another template as part of this run. It sees this run's definitions, which its own hide until it ends.
    pub fn evaluate(&mut self, template: &Template, data: &Value) -> Result<Vec<u8>, Failure> {
        self.check_depth()?;
        self.step(self.evaluating.len())?;
        let mut out = Vec::new();
        let Some((name, body)) = template.definitions.get_key_value(template.name.as_bytes()) else { return Ok(out) };
        let mut inner = Call::new(self.template, self.environment);
        inner.evaluating = self.evaluating.iter().copied().chain([template]).collect();
        inner.take_over(self);
        let result = exec::run(&mut inner, &mut out, name, body, data.clone());
        self.take_over(&mut inner);
        Ok(result.map(|()| out)?)
    }

    /// Goes on with the run where `other` stands.
    fn take_over(&mut self, other: &mut Call<'_>) {
        (self.steps, self.allocated, self.depth) = (other.steps, other.allocated, other.depth);
        (self.read_clock, self.read_randomness) = (other.read_clock, other.read_randomness);
        self.no_value = other.no_value;
        mem::swap(&mut self.linked, &mut other.linked);
        mem::swap(&mut self.regexps, &mut other.regexps);
    }

    /// The definition that `name` has here. A blank one gives way to any other.
    pub(crate) fn find(&self, name: &[u8]) -> Option<(&'a Str, &'a Definition)> {
        let defined = |template: &'a Template| template.definitions.get_key_value(name);
        let found = [self.template].into_iter().chain(self.evaluating.iter().copied()).filter_map(defined);
        let last = found.reduce(|earlier, later| if is_blank(&later.1.body) { earlier } else { later });
        last.map(|(name, definition)| (name, &**definition))
    }

    /// From now on a missing value prints as `text`, in place of `<no value>`.
    pub fn print_missing_as(&mut self, text: &'static str) {
        self.no_value = text;
    }

    /// Refuses to go one level deeper.
    pub(crate) fn check_depth(&self) -> Result<(), Limit> {
        if self.depth >= MAX_CALL_DEPTH { Err(Limit::CallDepth) } else { Ok(()) }
    }

    /// Charges for work, before it is done. A step is some 50 ns.
    pub fn step(&mut self, steps: usize) -> Result<(), Limit> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS { Err(Limit::Steps) } else { Ok(()) }
    }

    /// Charges for memory that the top level of the result does not show, before it is taken.
    pub fn allocate(&mut self, bytes: usize) -> Result<(), Limit> {
        self.allocated = self.allocated.saturating_add(bytes);
        if self.allocated > MAX_ALLOCATED { Err(Limit::Allocated) } else { Ok(()) }
    }

    /// Refuses a string of this length, before it is made. Work the length out with saturating arithmetic.
    pub fn check_string(&self, len: usize) -> Result<(), Limit> {
        if len > MAX_STRING { Err(Limit::String) } else { Ok(()) }
    }

    /// Refuses a list of this length, before it is made.
    pub fn check_list(&self, len: usize) -> Result<(), Limit> {
        if len > MAX_LIST { Err(Limit::List) } else { Ok(()) }
    }

    /// Charges for a walk over the whole of `value`, and returns the bytes that a deep copy would take.
    ///
    /// If this succeeds the value has no cycle, is at most [`MAX_VALUE_DEPTH`] deep and is of bearable size even with
    /// its shared parts written out, so plain recursion over it is safe.
    pub fn measure(&mut self, value: &Value) -> Result<usize, Limit> {
        self.measure_at(value, 0)
    }

    fn measure_at(&mut self, value: &Value, depth: usize) -> Result<usize, Limit> {
        if depth > MAX_VALUE_DEPTH {
            return Err(Limit::ValueDepth);
        }
        self.step(1)?;
        let mut size = size_of::<Value>();
        match value {
            Value::String(bytes) | Value::Bytes(bytes) => {
                self.step(bytes.len() / BYTES_PER_STEP)?;
                size += bytes.len();
            }
            Value::List(items) => {
                for item in items.iter() {
                    size += self.measure_at(item, depth + 1)?;
                }
            }
            Value::Map(map) => {
                for (key, item) in map.entries().iter() {
                    self.step(key.len() / BYTES_PER_STEP)?;
                    size += ENTRY_SIZE + key.len() + self.measure_at(item, depth + 1)?;
                }
            }
            Value::Opaque(opaque) => {
                for (key, item) in opaque.entries().unwrap_or_default() {
                    size += self.measure_at(key, depth + 1)? + self.measure_at(item, depth + 1)?;
                }
                for (_, field) in opaque.fields() {
                    size += self.measure_at(&field, depth + 1)?;
                }
            }
            _ => {}
        }
        if size > MAX_ALLOCATED { Err(Limit::Allocated) } else { Ok(size) }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.linked.iter().for_each(Map::clear);
    }
}
