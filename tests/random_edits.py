from annotate.edits import Edit, M, R, S, W


def make_random_edits(generator, text):
    """Edits of every type that do not overlap, wherever they fall in `text`."""
    edits, start = [], generator.randint(1, 3)
    while start <= len(text) + 1:
        error_type = M if start > len(text) else generator.choice([R, M, S, W])
        end = start if error_type is M else min(start + generator.randint(0, 4), len(text))
        source = text[start - 1 : end]
        answers = {R: (), W: (source[::-1],)}.get(error_type, ("新词",))
        if error_type is M or source.isalpha():
            edits.append(Edit(start, end, error_type, answers))
        start = end + generator.randint(1, 3)
    return edits
