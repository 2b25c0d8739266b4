//! Values as Go's `fmt` prints them.

use super::Value;
use crate::{Call, Limit};

impl Call<'_> {
    /// What `%v` prints.
    pub fn display(&mut self, value: &Value) -> Result<Vec<u8>, Limit> {
        self.sprintf(b"%v", std::slice::from_ref(value))
    }

    /// `fmt.Sprintf`.
    pub fn sprintf(&mut self, format: &[u8], args: &[Value]) -> Result<Vec<u8>, Limit> {
        let json: Vec<_> = args.iter().map(|arg| self.to_json(arg).unwrap_or_default()).collect();
        flatplane_object::gofmt::sprintf(format, &json.iter().map(Into::into).collect::<Vec<_>>())
            .map_err(|_| Limit::String)
    }

    /// `fmt.Sprint`: a space goes between two arguments if neither is a string.
    pub fn sprint(&mut self, args: &[Value]) -> Result<Vec<u8>, Limit> {
        let mut format = Vec::new();
        let mut after_string = true;
        for arg in args {
            let is_string = arg.kind() == "string";
            format.extend_from_slice(if is_string || after_string { b"%v" } else { b" %v" });
            after_string = is_string;
        }
        self.sprintf(&format, args)
    }
}
