"""One call of a command: its settings, and the places that it works in."""
