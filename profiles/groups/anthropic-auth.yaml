# Where Claude Code logs in and renews a subscription's token.
- platform.claude.com:443
- claude.ai:443
- claude.com:443
