//! What a worker is told and what it answers: protobuf messages, each after its length.
//!
//! A worker reads one [`Setup`], then writes [`GREETING`] and one [`Loaded`]. After that each [`Call`] gets an
//! [`Answer`], unless the worker ends first.

use std::path::Path;

use prost::{Enumeration, Message};

use crate::{Entries, Options, Program};

/// What comes before it is ignored, because a test harness prints a heading of its own.
pub(crate) const GREETING: &[u8] = b"flatplane kcl worker\n";

/// The most bytes of YAML and log together.
pub(crate) const MAX_OUTPUT: usize = 32 << 20;

pub(crate) fn frame(message: &impl Message) -> Vec<u8> {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(8 + length);
    frame.extend((length as u64).to_be_bytes());
    // This fails only for want of room, and a Vec grows.
    let _ = message.encode(&mut frame);
    frame
}

#[derive(Message)]
pub(crate) struct Setup {
    #[prost(string, tag = "1")]
    pub(crate) library: String,
    #[prost(uint64, tag = "2")]
    pub(crate) memory_limit: u64,
    #[prost(bool, tag = "3")]
    pub(crate) require_confinement: bool,
}

#[derive(Message)]
pub(crate) struct Loaded {
    /// Why the library cannot be used.
    #[prost(string, optional, tag = "1")]
    pub(crate) error: Option<String>,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct Call {
    /// An encoded [`ExecProgramArgs`].
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) arguments: Vec<u8>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) readable: Vec<String>,
    #[prost(string, optional, tag = "3")]
    pub(crate) work_dir: Option<String>,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct Answer {
    #[prost(enumeration = "Outcome", tag = "1")]
    pub(crate) outcome: i32,
    /// The YAML, or the error.
    #[prost(string, tag = "2")]
    pub(crate) text: String,
    #[prost(string, tag = "3")]
    pub(crate) log: String,
    /// Why the call was not fully confined.
    #[prost(string, optional, tag = "4")]
    pub(crate) unconfined: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(crate) enum Outcome {
    /// It was not run, for want of confinement.
    Refused = 0,
    Succeeded = 1,
    Failed = 2,
    TooLarge = 3,
}

impl Call {
    pub(crate) fn new(program: &Program, options: &Options) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let pair = |name: &String, value| Pair { name: name.clone(), value };
        let (files, code) = match &program.entries {
            Entries::Inline(code) => (vec![INLINE.to_owned()], vec![code.clone()]),
            Entries::Files(files) => (files.iter().map(|file| text(file)).collect(), Vec::new()),
        };
        let work_dir = program.work_dir.as_deref().map(text);
        let arguments = ExecProgramArgs {
            work_dir: work_dir.clone().unwrap_or_default(),
            files,
            code,
            arguments: options.arguments.iter().map(|(name, value)| pair(name, value.clone())).collect(),
            overrides: options.overrides.clone(),
            strict_range_check: options.strict_range_check,
            disable_none: options.disable_none,
            // In debug mode KCL writes overrides back into the program's files.
            debug: (options.debug && options.overrides.is_empty()).into(),
            sort_keys: options.sort_keys,
            packages: program.packages.iter().map(|(name, folder)| pair(name, text(folder))).collect(),
            show_hidden: options.show_hidden,
            path_selectors: options.path_selectors.clone(),
        };
        let readable = program.roots().map(|path| text(path)).collect();
        Self { arguments: arguments.encode_to_vec(), readable, work_dir }
    }

    /// A call of trusted code that needs nothing.
    pub(crate) fn of(code: &str) -> Self {
        let arguments =
            ExecProgramArgs { files: vec![INLINE.to_owned()], code: vec![code.to_owned()], ..Default::default() };
        Self { arguments: arguments.encode_to_vec(), ..Self::default() }
    }
}

const INLINE: &str = "prog.k";

/// The library's own request. The field numbers are KCL's.
#[derive(Message)]
#[prost(skip_debug)]
struct ExecProgramArgs {
    #[prost(string, tag = "1")]
    work_dir: String,
    #[prost(string, repeated, tag = "2")]
    files: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    code: Vec<String>,
    #[prost(message, repeated, tag = "4")]
    arguments: Vec<Pair>,
    #[prost(string, repeated, tag = "5")]
    overrides: Vec<String>,
    #[prost(bool, tag = "8")]
    strict_range_check: bool,
    #[prost(bool, tag = "9")]
    disable_none: bool,
    #[prost(int32, tag = "11")]
    debug: i32,
    #[prost(bool, tag = "12")]
    sort_keys: bool,
    #[prost(message, repeated, tag = "13")]
    packages: Vec<Pair>,
    #[prost(bool, tag = "16")]
    show_hidden: bool,
    #[prost(string, repeated, tag = "17")]
    path_selectors: Vec<String>,
}

#[derive(Message)]
#[prost(skip_debug)]
struct Pair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

/// The library's own answer, less the copy of the result in JSON.
#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct ExecProgramResult {
    #[prost(string, tag = "2")]
    pub(crate) yaml: String,
    #[prost(string, tag = "3")]
    pub(crate) log: String,
    #[prost(string, tag = "4")]
    pub(crate) error: String,
}
