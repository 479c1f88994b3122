"""Find the sets of records that a matcher fails, without being told where to look."""
