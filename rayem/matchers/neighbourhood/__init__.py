"""`neighbourhood`: a matcher that judges a pair by its records' nearest neighbours in the unlabelled record table."""
