"""Applying and tuning the vote of `ensemble`: presets, run files, the lexicon and gold data."""
