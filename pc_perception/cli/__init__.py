"""The `pc-perception` command."""
