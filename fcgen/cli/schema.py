def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""
    from fcgen.compiler.read.schema import schema_text

    print(schema_text(), end="")
