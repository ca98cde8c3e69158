//! Deserializes the arguments of a tool call, accepting the variations that agents send.

use entire_prompts::{Error, Result};
use rmcp::model::{JsonObject, Tool};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Accepts `-` for `_` in a name, a single value for an array, and a quoted number or boolean.
/// Rejects an unknown name, since ignoring a filter would return incorrect results.
pub fn parse_arguments<T: DeserializeOwned>(tool: &Tool, arguments: JsonObject) -> Result<T> {
    let properties = tool.input_schema["properties"]
        .as_object()
        .expect("input_schema.properties must be an object");
    let mut normalized_arguments = JsonObject::new();
    for (raw_name, value) in arguments.into_iter().filter(|(_, value)| !value.is_null()) {
        let name = raw_name.replace('-', "_");
        let Some(schema) = properties.get(&name) else {
            return Err(Error::Usage(format!(
                "unknown argument `{raw_name}` for `{}`; expected one of {}",
                tool.name,
                properties.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
            )));
        };
        let is_string_type = schema["type"] == "string" || schema["type"][0] == "string";
        let value = match value {
            value if schema["type"] == "array" && !value.is_array() => Value::Array(vec![value]),
            Value::String(text) if !is_string_type => text.parse().unwrap_or(Value::String(text)),
            value => value,
        };
        normalized_arguments.insert(name, value);
    }
    serde_json::from_value(normalized_arguments.into())
        .map_err(|error| Error::Usage(format!("invalid arguments for `{}`: {error}", tool.name)))
}
