"""Assessing learners: exercise answers (`cged assess`) and essay order (`cged progress`)."""
