"""Edits, and the algorithms that extract them from a sentence pair. No file or model is used.

`cged.parallel_text` applies them to files, with the bundled weights and script conversion.
"""
