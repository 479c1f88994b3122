"""`rayem label`: the questions that teach a matcher, check its clusters and complete entities, and who answers them."""
