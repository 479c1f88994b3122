"""Orders the steps of each command."""
