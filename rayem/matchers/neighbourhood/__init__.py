"""`neighbourhood`: a pair judged by the company that its records keep in the unlabelled record table."""
