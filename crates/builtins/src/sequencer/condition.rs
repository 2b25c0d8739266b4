//! A rule's `condition`: CEL over the request's `observed`, `desired` and `context`.

use flatplane_function::{Request, State};

use crate::cel::{self, Error, Variable};

/// Any of the three may hold secrets, so an error quotes no value.
pub(super) fn holds(source: &str, request: &Request, desired: &State) -> Result<bool, String> {
    let variables = [
        ("observed", Variable::State(&request.observed)),
        ("desired", Variable::State(desired)),
        ("context", Variable::Struct(request.context.as_ref())),
    ];
    cel::run(source, &variables, cel::Expect::BoolOrDyn).map_err(|error| match error {
        Error::Syntax(cause) => format!("cannot parse CEL condition: {cause}"),
        Error::Types(cause) => format!("cannot type-check CEL condition: {cause}"),
        Error::NeverBool(found) => format!("CEL condition must return bool, got {found}"),
        Error::NotBool => "CEL condition result is not bool".to_owned(),
        Error::Failed { discreet, .. } => format!("cannot evaluate CEL condition: {discreet}"),
    })
}
