"""Writing diagnoses in the format that a user asks for, with `cged.formats` and `cged.pages`."""
