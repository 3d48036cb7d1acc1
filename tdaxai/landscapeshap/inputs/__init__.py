"""From a user's sample and pipeline to a diagram's points and their features."""
