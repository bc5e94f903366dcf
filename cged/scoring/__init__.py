"""Evaluation metrics, significance tests and tables of results."""
