"""The one game and the one loop: enumeration, permutations, intervals, stopping and pruning."""
