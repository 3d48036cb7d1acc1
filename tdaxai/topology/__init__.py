"""Diagrams, persistence, landscapes and cycles."""
