"""Find the face in a scan, and its pose."""
