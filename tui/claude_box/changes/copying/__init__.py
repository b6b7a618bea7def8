"""Makes the copy of a workspace that a box gets in place of the user's folder."""
