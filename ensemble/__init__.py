"""The voting algorithms, on arrays. `cged.voting` adds files, presets, the lexicon and scoring."""
