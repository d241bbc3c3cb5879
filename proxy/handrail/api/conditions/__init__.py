"""What operators write in other languages than YAML: CEL, Jinja and JSON Schema. Each is checked at load."""
