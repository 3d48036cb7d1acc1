"""scikit-learn: its conventions for calling a model, and what is inside its own classes."""
