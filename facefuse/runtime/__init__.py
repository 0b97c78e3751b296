"""The cache, the workers and the output folder."""
