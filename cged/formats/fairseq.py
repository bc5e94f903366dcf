"""Exchanging files with fairseq: character-split text out, generated hypotheses in."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from annotate.align import align_texts
from annotate.segment import is_han
from cged.errors import InputError, make_line_error
from cged.formats.files import PathLike
from cged.text.chinese_script import to_simplified
from cged.text.structure import apply_replacements

_LINE = re.compile(r"([SHD])-(\d+)(?:\t(.*))?")
_HYPOTHESIS_LINE = re.compile(r"[HD]-\d+\t-?([\d.]|inf|nan)")
_UNKNOWN_TOKEN = re.compile(r"<<unk>>|<unk>|\[UNK\]")
_UNKNOWN_CHARACTER = "\ufffd"
_MIN_SCORE = -1e9  # stands for -inf, so that differences stay finite


def split_characters(text: str) -> str:
    return " ".join("".join(text.split()))


def is_fairseq_output(lines: Sequence[str]) -> bool:
    return any(map(_HYPOTHESIS_LINE.match, lines[:5000]))


def _detokenize(tokens: str, source: str) -> str:
    """Join `tokens`, with the whitespace, letter case and unknown characters of `source`."""
    text = _UNKNOWN_TOKEN.sub(_UNKNOWN_CHARACTER, re.sub(r"@@ | ##|▁|\s", "", tokens))
    replacements = []
    for start, end, new_start, new_end in align_texts(to_simplified(source), to_simplified(text)):
        old, new = source[start:end], text[new_start:new_end]
        if _UNKNOWN_CHARACTER in new or "".join(old.split()).lower() == new.lower():
            new = old
        elif not is_han(old):
            new = re.sub(r"\S", "", old) + new
        replacements.append((start, end, new))
    return apply_replacements(source, replacements)


def parse_hypotheses(
    lines: Sequence[str], path: PathLike, sources: Mapping[str, str]
) -> dict[str, tuple[tuple[str, ...], tuple[float, ...]]]:
    """For each id, the hypotheses and their normalized probabilities, best first.

    Args:
        lines: The output of `fairseq-generate` or `fairseq-interactive`.
        path: The file's name, for errors.
        sources: The texts that fairseq read, by id and in order.
    """
    units = list(sources.items())
    hypotheses: dict[tuple[str, int], list[tuple[float, str]]] = defaultdict(list)
    for number, line in enumerate(lines, 1):
        if not (match := _LINE.fullmatch(line)):
            continue
        prefix, index, rest = match[1], int(match[2]), match[3] or ""
        if index >= len(units):
            problem = f"sentence {index}, but the source has {len(units)} units"
            raise make_line_error(path, number, problem)
        unit_id, source = units[index]
        if prefix == "S":
            if _detokenize(rest, source) != source:
                raise make_line_error(path, number, f"this is not the text of unit {unit_id}")
            continue
        field, _, tokens = rest.partition("\t")
        try:
            score = float(field)
        except ValueError:
            score = math.nan
        if not score < math.inf:
            raise make_line_error(path, number, f"the score {field!r} is no log-probability")
        hypotheses[prefix, index].append((max(score, _MIN_SCORE), tokens))
    results = {}
    for index, (unit_id, source) in enumerate(units):
        scored = hypotheses["D", index] or hypotheses["H", index]
        if not scored and source.strip():
            raise InputError(f"{path} has no hypothesis for sentence {index} (unit {unit_id})")
        # fairseq prints the mean base-2 log-probability of a token.
        ranked = sorted(scored or [(0.0, source)], key=lambda pair: -pair[0])
        weights = [2 ** ((score - ranked[0][0]) * (len(source) + 1)) for score, _ in ranked]
        texts = tuple(_detokenize(tokens, source) for _, tokens in ranked)
        results[unit_id] = texts, tuple(weight / sum(weights) for weight in weights)
    return results
