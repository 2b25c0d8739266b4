//! An embedder with a function for each parameter type and a value of each kind. The Go program that answered the
//! cases had the same ones.
#![expect(clippy::unwrap_used, reason = "this is test code")]

use std::{
    cell::RefCell,
    net::IpAddr,
    time::{Duration, SystemTime},
};

use flatplane_gotemplate::{
    Args, Call, Environment, Error, Failure, Function, Host, List, Map, Opaque, Options, Outcome, Template, Type,
    Value, sprig,
};

/// A clock that stands still, and randomness that is the same on every run.
pub(crate) struct FixedHost(RefCell<fastrand::Rng>);

impl Default for FixedHost {
    fn default() -> Self {
        Self(fastrand::Rng::with_seed(1).into())
    }
}

impl Host for FixedHost {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        self.0.borrow_mut().fill(bytes);
        Ok(())
    }

    fn lookup_host(&self, _: &str) -> Result<Vec<IpAddr>, Failure> {
        Err("no such host".into())
    }
}

/// Parses `source` with sprig and [`FUNCTIONS`].
pub(crate) fn parse(source: &str) -> Result<Template, Box<Error>> {
    Template::parse("t", source, &Options { functions: &[FUNCTIONS, sprig::functions()], ..Options::default() })
}

pub(crate) fn execute(template: &Template, data: Value) -> Outcome {
    template.execute(data, Environment { host: &FixedHost::default(), state: &() })
}

/// The output of `source` with no data.
pub(crate) fn render(source: &str) -> Result<String, Box<Error>> {
    execute(&parse(source)?, Value::Nil).output.map(|output| String::from_utf8(output).unwrap())
}

pub(crate) static FUNCTIONS: &[Function] = &[
    Function::new("include", &[Type::String, Type::Any], |call, args| {
        Ok(call.include(args.bytes(0), args.get(1))?.into())
    }),
    Function::new("takeAny", &[Type::Any], describe),
    Function::new("takeBool", &[Type::Bool], describe),
    Function::new("takeInt", &[Type::Int], describe),
    Function::new("takeInt64", &[Type::Int64], describe),
    Function::new("takeUint64", &[Type::Uint64], describe),
    Function::new("takeFloat", &[Type::Float], describe),
    Function::new("takeString", &[Type::String], describe),
    Function::new("takeList", &[Type::LIST], describe),
    Function::new("takeStrings", &[Type::List(&Type::String)], describe),
    Function::new("takeMap", &[Type::MAP], describe),
    Function::new("takePoint", &[Type::Named("main.Point")], describe),
    Function::variadic("takeMany", &[Type::String, Type::Int], Type::Float, describe),
    Function::new("refuse", &[], |_, _| Err("no".into())),
    Function::new("aUint", &[], |_, _| Ok(Value::Uint64(u64::MAX))),
    Function::new("someBytes", &[], |_, _| Ok(Value::Bytes(b"hi\xff"[..].into()))),
    Function::new("someStrings", &[], |_, _| Ok(List::strings(["x", "y z"]).into())),
    Function::new("nilList", &[], |_, _| Ok(List::nil(Type::Any).into())),
    Function::new("nilMap", &[], |_, _| Ok(Map::nil(Type::Any).into())),
    Function::new("stringMap", &[], |_, _| Ok(Map::new(Type::String, [("a", "x".into())]).into())),
    Function::new("mixedMap", &[], |_, _| {
        Ok(Value::opaque(Mixed([(Value::Int(1), "one".into()), (Value::Int(2), Value::Nil)])))
    }),
    Function::new("point", &[], |_, _| Ok(Value::opaque(Point(1)))),
    Function::new("level", &[], |_, _| Ok(Value::opaque(Level))),
];

fn describe(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let described = args.rest(0).iter().map(|arg| call.sprintf(b"%T:%#[1]v;", std::slice::from_ref(arg)));
    Ok(described.collect::<Result<Vec<_>, _>>()?.concat().into())
}

/// A struct with a method.
#[derive(Debug)]
struct Point(i64);

impl Opaque for Point {
    fn type_name(&self) -> &'static str {
        "main.Point"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let level = || Value::opaque(Level);
        vec![("X", Value::Int(self.0)), ("Status", Value::opaque(Status)), ("Level", level()), ("hidden", level())]
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: &[Function] = &[Function::new("Moved", &[Type::Int], |_, args| {
            Ok(Value::opaque(Point(args.receiver::<Point>()?.0.wrapping_add(args.int(0)))))
        })];
        METHODS
    }
}

/// A named string.
#[derive(Debug)]
struct Status;

impl Opaque for Status {
    fn type_name(&self) -> &'static str {
        "main.Status"
    }

    fn underlying(&self) -> Option<Value> {
        Some("True".into())
    }
}

/// A named integer with a `String` method.
#[derive(Debug)]
struct Level;

impl Opaque for Level {
    fn type_name(&self) -> &'static str {
        "main.Level"
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int64(0))
    }

    fn string(&self) -> Option<String> {
        Some("low".into())
    }
}

/// A map whose keys are not strings.
#[derive(Debug)]
struct Mixed([(Value, Value); 2]);

impl Opaque for Mixed {
    fn type_name(&self) -> &'static str {
        "map[interface {}]interface {}"
    }

    fn entries(&self) -> Option<&[(Value, Value)]> {
        Some(&self.0)
    }
}
