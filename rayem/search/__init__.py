"""Find each record's nearest neighbours among sparse vectors, for the blocker and for matchers."""
