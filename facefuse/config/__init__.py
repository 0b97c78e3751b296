"""The settings of a run: their schema, their layers and their checks."""
