"""Reduce a mesh to a share of its triangles."""
