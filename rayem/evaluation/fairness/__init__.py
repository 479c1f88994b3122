"""Groups of records, the verdict on each group's disparity, and the per-group ensemble."""
