"""Shapley credit for the points of a persistence diagram."""
