"""Tables that are too large to hold: each question is a function per batch and a merge."""
