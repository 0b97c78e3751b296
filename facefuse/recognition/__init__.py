"""The recognition system, and galleries of enrolled people."""
