"""An audit's files of pairs, scores and records, read into the form that an evaluation takes."""
