"""From a scan to a registered face and its images."""
