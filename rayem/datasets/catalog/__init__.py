"""The data sets that have a name, and the download of the public ones."""
