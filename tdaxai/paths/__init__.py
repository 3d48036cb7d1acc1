"""Credit along paths from references to a sample: GIG, interventional Shapley and others."""
