//! The JSON Schema of a spec, with which an editor completes and checks one.

use schemars::{Schema, json_schema};
use serde_json::{Map, Value, json};

use super::{Spec, SpecKey, SpecValue};

impl Spec {
    pub fn schema() -> Schema {
        let mut keys = properties(false);
        let cloud_init = json!({"type": "object", "properties": properties(true), "additionalProperties": false});
        keys.insert("cloud_init".into(), cloud_init);
        let sources = SpecKey::SOURCES.map(|key| json!({"required": [key.name()]}));
        json_schema!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "A pvedeck spec",
            "if": {"type": "array"},
            "then": {"items": {"$ref": "#/definitions/guest"}},
            "else": {"$ref": "#/definitions/guest"},
            "definitions": {
                "guest": {
                    "type": "object",
                    "properties": keys,
                    "required": ["name"],
                    "oneOf": sources,
                    "additionalProperties": false,
                },
            },
        })
    }
}

fn properties(of_cloud_init: bool) -> Map<String, Value> {
    let property = |key: &SpecKey| {
        // YAML reads a name such as `1e3`, or a template's VMID, as a number.
        let mut schema = match key.value() {
            SpecValue::Text | SpecValue::Secret => json!({"type": ["string", "number"]}),
            SpecValue::Number => json!({"type": "integer", "minimum": 1}),
            SpecValue::Flag => json!({"type": "boolean"}),
            SpecValue::Words(words) => {
                let word = |word: &&str| word.parse().map_or(json!(word), Value::Bool);
                json!({"enum": words.iter().map(word).collect::<Vec<_>>()})
            }
            SpecValue::List => json!({"type": ["array", "string"], "items": {"type": ["string", "number"]}}),
        };
        schema["description"] = key.help().into();
        (key.name().to_owned(), schema)
    };
    SpecKey::ALL.iter().filter(|key| key.is_cloud_init() == of_cloud_init).map(property).collect()
}
