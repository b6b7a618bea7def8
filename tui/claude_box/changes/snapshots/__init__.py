"""Records folders, as they are byte for byte, in a store of content-addressed objects.

git's own store would not do: it keeps one bit of a file's mode and no empty folder, refuses a
`.git`, and its index cannot be trusted once a box has written it.
"""
