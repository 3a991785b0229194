#!/usr/bin/env bash
# Checks an agent's result against its schema. fullsend runs this in the folder of each iteration.
set -euo pipefail

result=output/$(basename -- "${FULLSEND_OUTPUT_FILE:-agent-result.json}")

python3 - "$result" "${FULLSEND_OUTPUT_SCHEMA:?the harness names no validation_loop.schema}" << 'PYTHON'
import json
import sys
from pathlib import Path

from jsonschema.validators import validator_for

schema = json.loads(Path(sys.argv[2]).read_bytes())
try:
    result = json.loads(Path(sys.argv[1]).read_bytes())
except (OSError, ValueError) as failure:
    faults = [f"cannot read {sys.argv[1]}: {failure}"]
else:
    errors = validator_for(schema)(schema).iter_errors(result)
    faults = [f"at /{'/'.join(map(str, error.path))}: {error.message}" for error in errors]
print("\n".join(f"FAIL: {fault}" for fault in faults) or "PASS: output validated against schema")
sys.exit(bool(faults))
PYTHON
