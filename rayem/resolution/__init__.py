"""Resolve a whole table: rescore its candidate pairs in the light of each other, and cluster the records."""
