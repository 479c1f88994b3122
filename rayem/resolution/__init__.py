"""Resolve a whole table: find candidate pairs, rescore them in the light of each other, and cluster the records."""
