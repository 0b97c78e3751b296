"""Scans, datasets, tables and scores on disk, and the synthetic faces."""
