"""Replicates and folds, run in parallel and returned as tidy DataFrames."""
