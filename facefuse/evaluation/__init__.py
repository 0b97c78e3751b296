"""Splits, missing features, the test of each method on a split, and statistics."""
