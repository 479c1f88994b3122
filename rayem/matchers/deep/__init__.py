"""Neural matchers. They plan without torch; their networks are in `networks`."""
