"""Fuzz targets for the parsers that the project wrote. `scripts/fuzz` runs them."""
