"""The stages up to `evaluate`. Each computes or reuses what it needs, writes its files and returns a short table."""
