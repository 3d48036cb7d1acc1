"""Tables as users have them, and the game of their features."""
