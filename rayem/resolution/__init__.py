"""From a table to its clusters: `Table`, `Labels`, `Links`, `Resolver` and `Resolution`, and their steps."""
