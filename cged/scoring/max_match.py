"""Word-level MaxMatch (M2) scores, the official measure of NLPCC 2018."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rapidfuzz.distance import Indel

from annotate.align import align_texts
from annotate.edits import Edit
from annotate.segment import HAN, remove_whitespace, segment_words
from cged.errors import abbreviate_list, log
from cged.formats.m2 import M2Block, M2Edit
from cged.parallel_text.corpus import Corpus, Entry
from cged.scoring.counts import F05Scores
from cged.scoring.edit_lattice import EditLattice, PathEdit, Tokens
from cged.scoring.evaluation import Matches
from cged.scoring.f05 import F05Evaluation, ReferenceMatch
from cged.scoring.hypotheses import get_hypotheses, get_scorable_entries

_RETOKENIZED_NOTICE = "its tokens differ from the gold's, which counts as edits; remove spaces"
_PRUNED_NOTICE = "too long or too far from the source to search every alignment"


def _is_tokenized(texts: Sequence[str]) -> bool:
    """Whether most of `texts` have a space between Chinese words."""
    return 2 * sum(bool(re.search(f"[{HAN}] [{HAN}]", text)) for text in texts) > len(texts)


def _get_boundaries(tokens: Iterable[str]) -> bytearray:
    """For each character, whether a token starts there."""
    return bytearray(b"".join(b"\1".ljust(len(token), b"\0") for token in tokens))


def project_tokens(text: str, guides: Sequence[Tokens], by_word: bool = True) -> Tokens:
    """Tokenize `text` consistently with other tokenized versions of it.

    Args:
        text: The text to tokenize. Its whitespace is dropped.
        guides: The source, then any references. A boundary is copied from the guide that shares
            the longest substring around it with `text`, or from the first of several.
        by_word: Whether text that no guide has is split into words, or into characters.
    """
    text = remove_whitespace(text)
    if not text or not by_word:
        return tuple(text)
    blocks = []
    for rank, guide in enumerate(guides):
        if (guide_text := "".join(guide)) == text:
            return guide
        guide_boundaries = _get_boundaries(guide)
        for start, guide_start, size in Indel.editops(text, guide_text).as_matching_blocks():
            blocks.append((size, -rank, start + 1, guide_boundaries[guide_start + 1 :][: size - 1]))
    boundaries = _get_boundaries(segment_words(text))
    for size, _, start, copied in sorted(blocks):
        if size:
            boundaries[start : start + size - 1] = copied
    offsets = [offset for offset, is_boundary in enumerate(boundaries) if is_boundary]
    return tuple(text[start:end] for start, end in pairwise([*offsets, len(text)]))


def _apply_token_edits(tokens: Tokens, edits: Sequence[M2Edit]) -> Tokens:
    result: list[str] = []
    index = 0
    for start, end, replacements, _ in sorted(edits, key=lambda edit: edit[:2]):
        if start >= index and replacements:
            result += *tokens[index:start], *replacements[0]
            index = end
    return (*result, *tokens[index:])


def _build_block(entry: Entry, is_tokenized: bool) -> M2Block:
    """Word-level edits for references that come as text: each run of changed words is one."""
    source = entry.source or ""
    tokens = tuple(source.split()) if is_tokenized else project_tokens(source, [])
    block = M2Block(tokens, entry.line, by_word=True)
    for number, text in enumerate(entry.corrections):
        target = tuple(text.split()) if is_tokenized else project_tokens(text, [tokens])
        changes = align_texts(tokens, target)
        edits = [M2Edit(start, end, (target[left:right],)) for start, end, left, right in changes]
        block.annotators[str(number)] = [edits]
    return block


def _match_reference(
    block: M2Block, hypothesis: Tokens, path: Sequence[PathEdit], reference: Sequence[M2Edit]
) -> ReferenceMatch:
    expected = list(map(block.to_character_edit, reference))
    predicted: list[Edit] = []
    matches = Matches([], [], [])
    for (start, hypothesis_start), (end, hypothesis_end), index in path:
        is_move = index is not None and reference[index].is_move
        replacement = hypothesis[hypothesis_start:hypothesis_end]
        predicted.append(block.to_character_edit(M2Edit(start, end, (replacement,), is_move)))
        if index is None:
            matches.false_alarms.append(predicted[-1])
    hit_indices = {edit.reference_index for edit in path}
    for index, edit in enumerate(expected):
        (matches.hits if index in hit_indices else matches.misses).append(edit)
    return ReferenceMatch(predicted, expected, matches, F05Scores(*map(len, matches)))


def _rank_as_m2scorer(totals: F05Scores) -> tuple[float, ...]:
    """F0.5 without rounding; then more hits; then fewer edits, weighted as in F0.5."""
    edit_count = totals.tp + totals.fp + 0.25 * (totals.tp + totals.fn)
    return 1.25 * totals.tp / edit_count if edit_count else 1.0, totals.tp, -edit_count


def evaluate_max_match(run: Corpus, references: Corpus) -> F05Evaluation:
    """Score `run`, which is aligned to `references`. A run with spaces keeps its own tokens."""
    entries, hypotheses = get_scorable_entries(references), get_hypotheses(run, references)
    is_run_tokenized = _is_tokenized(list(hypotheses.values()))
    is_gold_tokenized = _is_tokenized(list(references.sources.values()))
    blocks = {e.id: e.m2_block or _build_block(e, is_gold_tokenized) for e in entries}
    by_word = any(block.by_word for block in blocks.values())
    candidates, pruned_ids, retokenized_ids = {}, [], []
    for unit_id, block in blocks.items():
        annotations = [alignments[0] for alignments in block.references]
        if is_run_tokenized and unit_id in run.entries:
            hypothesis = tuple(hypotheses[unit_id].split())
            if hypothesis != block.tokens and "".join(hypothesis) == block.text:
                retokenized_ids.append(unit_id)
        else:
            guides = [_apply_token_edits(block.tokens, edits) for edits in ([], *annotations)]
            hypothesis = project_tokens(hypotheses[unit_id], guides, by_word)
        lattice = EditLattice(block.tokens, hypothesis)
        if lattice.is_pruned:
            pruned_ids.append(unit_id)
        paths = (lattice.find_best_edits([edit[:3] for edit in edits]) for edits in annotations)
        candidates[unit_id] = [
            _match_reference(block, hypothesis, path, edits)
            for path, edits in zip(paths, annotations, strict=True)
        ]
    for ids, notice in (retokenized_ids, _RETOKENIZED_NOTICE), (pruned_ids, _PRUNED_NOTICE):
        if ids:
            log.warning("%s: units %s: %s", run.name, abbreviate_list(ids), notice)
    texts = {unit_id: block.text for unit_id, block in blocks.items()}
    evaluation = F05Evaluation("m2", texts, candidates, _rank_as_m2scorer)
    evaluation.settings["tokens"] = "given" if is_run_tokenized else "projected"
    return evaluation
