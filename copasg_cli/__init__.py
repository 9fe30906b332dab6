"""The `copasg` command."""
