"""Folders, manifests, feature tables and the synthetic faces, each as a dataset."""
