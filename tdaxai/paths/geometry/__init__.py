"""The shapes of paths from references to a sample."""
