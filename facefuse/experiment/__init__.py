"""Config, stages, cache and workers: the only part that knows the order of things."""
