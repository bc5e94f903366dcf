"""Text processing with no model or file: units, prose, scripts and the lexicon."""
