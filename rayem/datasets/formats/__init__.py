"""The file formats and folder layouts that rayem reads."""
