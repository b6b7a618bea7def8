"""The dialogs with which the launcher edits and saves a draft."""
