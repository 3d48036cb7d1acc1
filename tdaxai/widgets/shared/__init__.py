"""The parts that all widgets are built from."""
