"""Why records were merged, or stayed apart, in a stored resolution."""
