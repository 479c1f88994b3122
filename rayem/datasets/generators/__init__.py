"""Generated records and benchmarks."""
