"""Write the example's JSON Schema from the policy model."""

import json
from pathlib import Path

from orstrum.cli.schema import json_schema

TARGET = Path(__file__).parent.parent / ".orstrum.example" / "policy.schema.json"

if __name__ == "__main__":
    TARGET.write_text(json.dumps(json_schema(), indent=2) + "\n", encoding="utf-8")
