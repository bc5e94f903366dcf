"""The HTML pages: a marked essay, a class overview and an evaluation report."""
