"""Synthetic errors for training."""
