"""Experiments in 3D face recognition and biometric fusion."""

__version__ = "0.1.0"
