//! Semantic versions as a template sees them.

use std::cmp::Ordering;

use flatplane_object::semver::{Constraints, Error, Version};

use super::{Answer, STRING};
use crate::{Args, Call, Failure, Function, Json, Opaque, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("semver", &[STRING], |call, args| {
        let version = parse(call, args, 0)?;
        Ok(Value::opaque(Semver { version, original: args.text(0).into_owned(), pointer: true }))
    }),
    Function::new("semverCompare", &[STRING, STRING], |call, args| {
        call.step(4 * args.bytes(0).len())?;
        let constraints: Constraints = args.text(0).parse().map_err(Failure::new)?;
        Ok(constraints.allows(&parse(call, args, 1)?).into())
    }),
];

/// Real versions are short. The budget does not see into an opaque value, so a vast one is refused.
const MAX_LENGTH: usize = 1024;

fn parse(call: &mut Call<'_>, args: &Args<'_>, position: usize) -> Result<Version, Failure> {
    check_length(args.bytes(position).len())?;
    call.allocate(2 * args.bytes(position).len())?;
    args.text(position).parse().map_err(Failure::new)
}

fn check_length(length: usize) -> Result<(), Failure> {
    if length > MAX_LENGTH { Err(format!("a version is longer than {MAX_LENGTH} bytes").into()) } else { Ok(()) }
}

#[derive(Debug, Default)]
pub(super) struct Semver {
    version: Version,
    original: String,
    /// `semver` returns a pointer, and methods such as `IncMinor` a struct, which cannot be compared.
    pointer: bool,
}

const POINTER: &str = "*semver.Version";
const OTHER: &[Type] = &[Type::Named(POINTER)];

/// The last [`POINTER_METHODS`] of these need a pointer.
const METHODS: &[Function] = &[
    Function::new("Major", &[], |_, args| Ok(Value::Uint64(this(args)?.major))),
    Function::new("Minor", &[], |_, args| Ok(Value::Uint64(this(args)?.minor))),
    Function::new("Patch", &[], |_, args| Ok(Value::Uint64(this(args)?.patch))),
    Function::new("Prerelease", &[], |_, args| Ok(this(args)?.prerelease().into())),
    Function::new("Metadata", &[], |_, args| Ok(this(args)?.metadata().into())),
    Function::new("Value", &[], |_, args| Ok(this(args)?.to_string().into())),
    Function::new("MarshalText", &[], |_, args| Ok(Value::Bytes(this(args)?.to_string().into()))),
    Function::new("MarshalJSON", &[], |_, args| Ok(Value::Bytes(format!("\"{}\"", this(args)?).into()))),
    Function::new("IncMajor", &[], |call, args| {
        derive(call, args, |v| Ok(Version::new(v.major.wrapping_add(1), 0, 0)))
    }),
    Function::new("IncMinor", &[], |call, args| {
        derive(call, args, |v| Ok(Version::new(v.major, v.minor.wrapping_add(1), 0)))
    }),
    Function::new("IncPatch", &[], |call, args| {
        derive(call, args, |v| {
            Ok(Version::new(v.major, v.minor, v.patch.wrapping_add(v.prerelease().is_empty().into())))
        })
    }),
    Function::new("SetPrerelease", &[STRING], |call, args| derive(call, args, |v| v.with_prerelease(&args.text(0)))),
    Function::new("SetMetadata", &[STRING], |call, args| derive(call, args, |v| v.with_metadata(&args.text(0)))),
    Function::new("Original", &[], |_, args| Ok(args.receiver::<Semver>()?.original.as_str().into())),
    Function::new("Compare", OTHER, |_, args| Ok(Value::Int(order(args)? as i64))),
    Function::new("Equal", OTHER, |_, args| Ok((!args.get(0).is_nil() && order(args)?.is_eq()).into())),
    Function::new("LessThan", OTHER, |_, args| Ok(order(args)?.is_lt().into())),
    Function::new("LessThanEqual", OTHER, |_, args| Ok(order(args)?.is_le().into())),
    Function::new("GreaterThan", OTHER, |_, args| Ok(order(args)?.is_gt().into())),
    Function::new("GreaterThanEqual", OTHER, |_, args| Ok(order(args)?.is_ge().into())),
];
const POINTER_METHODS: usize = 7;

fn this<'a>(args: &Args<'a>) -> Result<&'a Version, Failure> {
    Ok(&args.receiver::<Semver>()?.version)
}

fn order(args: &Args<'_>) -> Result<Ordering, Failure> {
    Ok(this(args)?.precedence(&args.opaque::<Semver>(0)?.version))
}

fn derive(call: &mut Call<'_>, args: &Args<'_>, change: impl Fn(Version) -> Result<Version, Error>) -> Answer {
    let version = change(this(args)?.clone()).map_err(Failure::new)?;
    let prefix = if args.receiver::<Semver>()?.original.starts_with('v') { "v" } else { "" };
    let original = format!("{prefix}{version}");
    check_length(original.len())?;
    call.allocate(2 * original.len())?;
    Ok(Value::opaque(Semver { original, version, pointer: false }))
}

impl Semver {
    /// What `deepCopy` makes of it.
    pub(super) fn without_private_fields(&self) -> Value {
        Value::opaque(Self { pointer: self.pointer, ..Self::default() })
    }
}

impl Opaque for Semver {
    fn type_name(&self) -> &'static str {
        if self.pointer { POINTER } else { "semver.Version" }
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("major", Value::Uint64(self.version.major)),
            ("minor", Value::Uint64(self.version.minor)),
            ("patch", Value::Uint64(self.version.patch)),
            ("pre", self.version.prerelease().into()),
            ("metadata", self.version.metadata().into()),
            ("original", self.original.as_str().into()),
        ]
    }

    fn methods(&self) -> &'static [Function] {
        if self.pointer { METHODS } else { METHODS.split_at(METHODS.len() - POINTER_METHODS).0 }
    }

    fn string(&self) -> Option<String> {
        Some(self.version.to_string())
    }

    fn json(&self) -> Json {
        Json::Value(self.version.to_string().into())
    }
}
