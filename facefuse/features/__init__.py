"""Feature extractors, and the cross-validation that shows how they treat scans that they have not seen."""
