"""A user's model as a batched function, and as structure where it has some."""
