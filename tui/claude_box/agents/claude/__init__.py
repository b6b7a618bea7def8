"""All that is specific to Claude Code: flags, settings, credentials, hook payloads."""
