"""Recovering gold spans' answers from the corrected sentence: before 2020 the data has none."""

from collections.abc import Sequence

from rapidfuzz.distance import Indel

from annotate.edits import Edit, M, R, W
from annotate.segment import segment_words

_MAX_ANSWER_LENGTH = 10


def _cluster_edits(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Group edits that touch or overlap."""
    clusters: list[list[Edit]] = []
    cluster_end = -1
    for edit in sorted(edits, key=lambda edit: edit.bounds):
        if edit.bounds[0] > cluster_end:
            clusters.append([])
        clusters[-1].append(edit)
        cluster_end = max(cluster_end, edit.bounds[1])
    return clusters


def _match_fillers(segments: list[str], corrected: str) -> list[str] | None:
    """The text between the unchanged `segments`, if the correction changes nothing else."""
    if not (corrected.startswith(segments[0]) and corrected.endswith(segments[-1])):
        return None
    fillers, offset, last = [], len(segments[0]), len(corrected) - len(segments[-1])
    for segment in segments[1:-1]:
        index = corrected.find(segment, offset + 1, last)
        if index < 0:
            return None
        fillers.append(corrected[offset:index])
        offset = index + len(segment)
    return [*fillers, corrected[offset:last]]


def _align_fillers(segments: list[str], corrected: str) -> list[str]:
    """The same by alignment, trusted only where both neighbours of a gap are matched."""
    unchanged = "".join(segments)
    target_index = {-1: -1, len(unchanged): len(corrected)}
    for block in Indel.editops(unchanged, corrected).as_matching_blocks():
        target_index.update((block.a + i, block.b + i) for i in range(block.size))
    fillers, gap = [], 0
    for segment in segments[:-1]:
        gap += len(segment)
        is_anchored = gap - 1 in target_index and gap in target_index
        fillers.append(
            corrected[target_index[gap - 1] + 1 : target_index[gap]] if is_anchored else ""
        )
    return fillers


def _divide_filler(text: str, edits: list[Edit], filler: str) -> list[str]:
    """Divide a cluster's new text among its edits; empty if there is no clear way."""
    if len(edits) == 1:
        return [filler]
    if any(edit.type is W for edit in edits):
        return []
    if len(parts := segment_words(filler)) == len(edits):
        return parts
    lengths = [1 if edit.type is M else len(edit.get_source_text(text)) for edit in edits]
    if sum(lengths) != len(filler):
        return []
    return [filler[sum(lengths[:i]) :][:length] for i, length in enumerate(lengths)]


def recover_answers(text: str, edits: Sequence[Edit], corrected: str) -> tuple[Edit, ...]:
    """The same edits in text order, with an answer wherever the correction shows one."""
    clusters = _cluster_edits(edits)
    segments, gaps, offset = [""], [], 0
    for cluster in clusters:
        segments[-1] += text[offset : cluster[0].bounds[0]]
        offset = max(edit.bounds[1] for edit in cluster)
        if gap_edits := [edit for edit in cluster if edit.type is not R]:
            gaps.append(gap_edits)
            segments.append("")
    segments[-1] += text[offset:]
    fillers = _match_fillers(segments, corrected) or _align_fillers(segments, corrected)
    answered = {}
    for gap_edits, filler in zip(gaps, fillers, strict=False):
        for edit, answer in zip(gap_edits, _divide_filler(text, gap_edits, filler), strict=False):
            old = edit.get_source_text(text)
            is_plausible = (
                abs(len(answer) - len(old)) <= 2
                if edit.type is W
                else len(answer) <= _MAX_ANSWER_LENGTH
            )
            if answer and answer != old and is_plausible and not edit.answers:
                answered[edit] = edit._replace(answers=(answer,))
    return tuple(answered.get(edit, edit) for cluster in clusters for edit in cluster)
