"""The record's JSON Schema. `python -m agentarena.storage.schema` prints it."""

import json
from typing import Any

import msgspec

from agentarena.records.record import FORMAT, Record


def record_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Record)
    schema["$defs"]["Record"]["properties"]["format"] = {"const": FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(record_schema(), indent=1))
