validation_loop:
  script: scripts/validate-output-schema.sh
  schema: schemas/{{name}}-result.schema.json
  max_iterations: 2
  preflight_check: python3 -c "import jsonschema"
