"""Pairs that are drawn for review with known chances, and the estimates that their labels give."""
