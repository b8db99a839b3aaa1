"""A schema in the subset that OpenAI's strict mode takes. Only that mode guarantees a reply's shape."""

from agents.llm.schemas import Schema

# Azure rejects these keywords, so the model is told them in words.
BOUNDS = ("minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems", "pattern", "format")


def for_strict_mode(schema: Schema) -> Schema:
    if "$ref" in schema:  # It may have no siblings.
        return {"$ref": schema["$ref"]}
    strict = {key: value for key, value in schema.items() if key not in (*BOUNDS, "default")}
    if bounds := ", ".join(f"{key}: {schema[key]}" for key in BOUNDS if key in schema):
        strict["description"] = f"{schema.get('description', '')} ({bounds})".strip()
    if "enum" in schema and "type" not in schema:
        strict["type"] = "string" if all(isinstance(value, str) for value in schema["enum"]) else "integer"
    for key in ("properties", "$defs"):
        if key in schema:
            strict[key] = {name: for_strict_mode(part) for name, part in schema[key].items()}
    if "properties" in schema:
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "items" in schema:
        strict["items"] = for_strict_mode(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [for_strict_mode(part) for part in schema["anyOf"]]
    return strict
