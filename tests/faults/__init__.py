"""Signals, full disks and a long flood, against the installed program. See scripts/faults."""
