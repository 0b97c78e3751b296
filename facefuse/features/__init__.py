"""PCA and LDA, and features that are out of fold."""
