"""`check` and `diff`: what is wrong with a file, and what differs between two."""
