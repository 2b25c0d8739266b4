//! The functions that Helm adds to sprig's.

use flatplane_gotemplate::{
    Args, Call, Error, Failure, Function, List, Map, MapType, MissingKey, Options, Template, Type, Value, sprig,
};
use flatplane_object::{
    gofmt,
    yaml::{self, Stream, StreamRules},
};

use crate::{values, world::World};

/// Go's name for the set of a chart's templates, and so for the text that `tpl` is given.
pub(crate) const SET_NAME: &str = "gotpl";

/// Parsing or printing this many bytes is one step.
const BYTES_PER_STEP: usize = 8;

/// What it costs to start parsing a template, in steps.
const STEPS_PER_PARSE: usize = 100;

/// The most memory that a byte of YAML or of a template is taken to need once it is parsed.
const PARSED_BYTE_SIZE: usize = 16;

const ANY: &[Type] = &[Type::Any];
const STRING: &[Type] = &[Type::String];

type Answer = Result<Value, Failure>;

static HELM: &[Function] = &[
    Function::new("include", &[Type::String, Type::Any], |call, args| {
        Ok(call.include(args.bytes(0), args.get(1))?.into())
    }),
    Function::new("tpl", &[Type::String, Type::Any], tpl),
    Function::new("required", &[Type::String, Type::Any], |_, args| match args.get(1) {
        value if value.is_nil() || value.as_str().is_some_and(|text| text.is_empty()) => {
            Err(Failure::new(args.text(0)))
        }
        value => Ok(value.clone()),
    }),
    Function::new("toYaml", ANY, |call, args| to_yaml(call, args.get(0))),
    Function::new("mustToYaml", ANY, |call, args| to_yaml(call, args.get(0))),
    Function::new("fromYaml", STRING, |call, args| as_map(from_yaml(call, args), Map::empty())),
    Function::new("fromYamlArray", STRING, |call, args| as_list(from_yaml(call, args), List::any([]))),
    Function::new("fromJson", STRING, |call, args| as_map(from_json(call, args), Map::nil(Type::Any))),
    Function::new("fromJsonArray", STRING, |call, args| as_list(from_json(call, args), List::nil(Type::Any))),
    Function::new("lookup", &[Type::String; 4], |call, _| outside(call, "the cluster", Map::empty().into())),
    Function::new("getHostByName", STRING, |call, _| outside(call, "DNS", "".into())),
    Function::new("toYamlPretty", ANY, lacking),
    Function::new("toToml", ANY, lacking),
    Function::new("mustToToml", ANY, lacking),
    Function::new("fromToml", STRING, lacking),
];

/// The type of `.Values`, and of a file's dot.
pub(crate) static VALUES: MapType = MapType {
    name: "common.Values",
    methods: &[
        Function::new("AsMap", &[], |_, args| Ok(args.receiving_map()?.of_type(None).into())),
        Function::new("YAML", &[], |call, args| Ok(yaml_text(call, &args.receiving_map()?.clone().into())?.into())),
        Function::new("Table", STRING, |_, args| match values::at(args.receiving_map()?, &args.text(0)) {
            Some(Value::Map(table)) => Ok(table.of_type(Some(&VALUES)).into()),
            _ => Err(format!("{:?} is not a table", args.text(0)).into()),
        }),
        Function::new("PathValue", STRING, |_, args| match values::at(args.receiving_map()?, &args.text(0)) {
            None | Some(Value::Map(_)) => Err(format!("{:?} is not a value", args.text(0)).into()),
            Some(value) => Ok(value),
        }),
    ],
};

/// Parses a template as Helm does.
pub(crate) fn parse(name: &str, source: &str) -> Result<Template, Box<Error>> {
    let functions = &[sprig::functions(), HELM];
    Template::parse(name, source, &Options { missing_key: MissingKey::Zero, functions, ..Options::default() })
}

/// Helm's way to print nothing for a missing value.
pub(crate) fn cut_no_value(output: &str) -> String {
    output.replace("<no value>", "")
}

fn tpl(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let source = args.text(0);
    charge_for_parsing(call, source.len())?;
    let template = parse(SET_NAME, &source).map_err(Failure::Template);
    match template.and_then(|template| call.evaluate(&template, args.get(1))) {
        Ok(output) if call.state::<World>()?.cuts_no_value => Ok(cut_no_value(&gofmt::to_utf8(&output)).into()),
        Ok(output) => Ok(output.into()),
        // The text is in no file, so the call is blamed. Of nested calls, only the innermost adds its line.
        Err(Failure::Template(error)) if error.name == SET_NAME => {
            Err(match error.message.strip_prefix("error calling tpl: ") {
                Some(inner) => inner.into(),
                None => format!("line {} of its text: {}", error.line, error.message).into(),
            })
        }
        Err(failure) => Err(failure),
    }
}

/// Helm prints nothing for a value that it cannot convert. That would drop part of a resource, so we fail.
pub(crate) fn to_yaml(call: &mut Call<'_>, value: &Value) -> Answer {
    let text = yaml_text(call, value)?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

fn yaml_text(call: &mut Call<'_>, value: &Value) -> Result<String, Failure> {
    let json = call.to_json(value)?;
    if !yaml::go_can_print(&json) {
        return Err("the value has a control character, or a key of over 1024 characters".into());
    }
    let text = yaml::to_string(&json);
    call.step(text.len() / BYTES_PER_STEP)?;
    Ok(text)
}

fn from_yaml(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let text = args.text(0);
    charge_for_parsing(call, text.len())?;
    // Of several documents, Go reads the first.
    let first = |error| match Stream::new(&text, StreamRules { json_falls_back: true }).next() {
        Some(Ok((_, document))) if text.contains("\n---") => Ok(document),
        _ => Err(error),
    };
    let json = yaml::parse(&text)
        .or_else(first)
        .map_err(|error| format!("error converting YAML to JSON: yaml: line {}: {}", error.line, error.message))?;
    let value = values::from_json(&json);
    let size = call.measure(&value)?;
    call.allocate(size)?;
    Ok(value)
}

fn from_json(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let sprigs = sprig::functions().iter().find(|function| function.name == "mustFromJson");
    sprigs.ok_or("sprig has no mustFromJson")?.body()(call, args)
}

/// Helm's decoders give their error as data: here under the key `Error`.
fn as_map(decoded: Answer, null: Map) -> Answer {
    let message = match decoded {
        Ok(Value::Nil) => return Ok(null.into()),
        Ok(map @ Value::Map(_)) => return Ok(map),
        Ok(other) => mismatch(&other, Type::MAP),
        Err(Failure::Message(message)) => message,
        Err(failure) => return Err(failure),
    };
    Ok(Map::any([("Error", message.into())]).into())
}

/// Here the error is the only item.
fn as_list(decoded: Answer, null: List) -> Answer {
    let message = match decoded {
        Ok(Value::Nil) => return Ok(null.into()),
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(other) => mismatch(&other, Type::LIST),
        Err(Failure::Message(message)) => message,
        Err(failure) => return Err(failure),
    };
    Ok(List::any([message.into()]).into())
}

fn mismatch(found: &Value, wanted: Type) -> String {
    let found = match found.kind() {
        "map" => "object",
        "slice" => "array",
        "float64" => "number",
        kind => kind,
    };
    format!("json: cannot unmarshal {found} into Go value of type {wanted}")
}

fn charge_for_parsing(call: &mut Call<'_>, bytes: usize) -> Result<(), Failure> {
    call.step(STEPS_PER_PARSE + bytes / BYTES_PER_STEP)?;
    Ok(call.allocate(bytes.saturating_mul(PARSED_BYTE_SIZE))?)
}

/// A function that reads `what`. Only a rehearsal gets the `answer`, which is that of `helm template`.
fn outside(call: &Call<'_>, what: &'static str, answer: Value) -> Answer {
    call.state::<World>()?.read(what);
    Ok(answer)
}

fn lacking(_: &mut Call<'_>, _: &Args<'_>) -> Answer {
    Err("this function of Helm's is not supported".into())
}
