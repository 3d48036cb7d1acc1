"""Exact interventional Shapley values of a sum of trees."""
