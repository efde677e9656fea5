"""Thin scikit-learn classes. Validation and the split into domains happen here, once."""
