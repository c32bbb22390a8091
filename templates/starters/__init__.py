"""The specs that `fcgen init` starts from."""
