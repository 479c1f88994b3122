"""The whole-table test: each tested record faces every other, as a link and in a cluster."""
