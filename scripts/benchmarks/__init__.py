"""The parts of scripts/bench.py. Each takes a `Bench`, and yields the rows of a table."""
