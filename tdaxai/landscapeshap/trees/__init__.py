"""Exact credit for a diagram's points under a sum of trees."""
