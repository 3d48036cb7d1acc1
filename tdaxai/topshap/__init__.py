"""TopShap: interventional Shapley values of any model, for its top k features or for all."""
