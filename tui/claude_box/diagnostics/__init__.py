"""The checks behind `doctor`, `verify` and `why`."""
