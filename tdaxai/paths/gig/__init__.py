"""Generalized Integrated Gradients: jumps where a path crosses a split, and integrals between."""
