"""Stages and sweeps: the only part that knows the order of things."""
