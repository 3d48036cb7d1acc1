"""Estimates of a diagram's credit, from permutations of its points."""
