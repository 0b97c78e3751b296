"""Meshes, finding the face, simplification and images: arrays in, arrays out, in millimetres."""
