"""The preflight plans, scans and probes the drafted session, so that the launcher can show it."""
