"""Scans, tables and scores on disk, with a module for each format."""
