"""The one loop behind every estimate: running moments, intervals, stopping and pruning."""
