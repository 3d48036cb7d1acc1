"""The one form into which the tree ensembles of every library are read."""
