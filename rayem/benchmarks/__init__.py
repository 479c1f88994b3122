"""Records to pairs."""
