"""The Changes tab: what a session changed, and the keys that undo it or take it over."""
