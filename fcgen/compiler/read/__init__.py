"""From YAML text to a spec, keeping every position."""
