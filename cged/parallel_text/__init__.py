"""Sources with their corrections: reading runs and references, pairing them, and annotating."""
