"""Random models and inputs through every explainer, against brute force on the user's object."""
