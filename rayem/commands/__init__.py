"""One module for each verb. Its function is both the Python call and what the `rayem` command runs."""
