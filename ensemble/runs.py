"""One system's predictions, in the form that the vote reads and writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from annotate.edits import Edit, Span

Use = Literal["submission", "fix", "marks"]
"""The purpose of a vote: the shared task's score, corrected text, or marks for a reader."""


class Alternative(NamedTuple):
    """Another fix for the same error."""

    edits: tuple[Edit, ...]
    probability: float


class Proposal(NamedTuple):
    """An edit with its probabilities. The vote sets the fields from `fix_probability` on."""

    edit: Edit
    probability: float = 1.0
    answer_probabilities: tuple[float, ...] = ()  # each conditional on the edit
    offered: int | None = None  # how many answers the system would submit, if not all
    fix_probability: float | None = None  # that the whole fix is correct
    applied: bool = True  # whether corrected text includes it
    kind: str | None = None
    explanation: str | None = None
    fix_id: int | None = None  # shared by the edits of one fix, and unique within the text
    is_suggestion: bool = False  # below the threshold for a mark
    alternatives: tuple[Alternative, ...] = ()

    def get_weighted_answers(self) -> Iterable[tuple[str, float]]:
        """Answers without probabilities get 1, 1/2, 1/3 and so on, which keeps their order."""
        answers = self.edit.answers
        weights = self.answer_probabilities or [1 / (rank + 1) for rank in range(len(answers))]
        return zip(answers, weights, strict=True)

    def map_edits(self, transform: Callable[[Edit], Edit | None]) -> Proposal | None:
        """Apply `transform` to the edit and the alternatives. What it maps to None is dropped."""
        if (edit := transform(self.edit)) is None:
            return None
        alternatives = []
        for old_edits, probability in self.alternatives:
            if len(edits := tuple(filter(None, map(transform, old_edits)))) == len(old_edits):
                alternatives.append(Alternative(edits, probability))
        return self._replace(edit=edit, alternatives=tuple(alternatives))


class Rewrite(NamedTuple):
    text: str
    probability: float = 1.0
    edits: tuple[Edit, ...] = ()


class Prediction(NamedTuple):
    id: str = ""
    text: str | None = None
    stated_error_probability: float | None = None
    chosen: tuple[Proposal, ...] = ()
    candidates: tuple[Proposal, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    unchecked_reason: str | None = None  # why no model read the text

    @property
    def edits(self) -> list[Edit]:
        return [p.edit._replace(answers=p.edit.answers[: p.offered]) for p in self.chosen]

    @property
    def fix(self) -> list[Edit]:
        """The edits that corrected text includes."""
        return [edit for edit, p in zip(self.edits, self.chosen, strict=True) if p.applied]

    @property
    def marks(self) -> list[list[Proposal]]:
        """One list of parts for each error. Suggestions are excluded."""
        return group_by_fix(proposal for proposal in self.chosen if not proposal.is_suggestion)

    @property
    def error_probability(self) -> float:
        """The stated probability, or else that of the most probable edit."""
        if self.stated_error_probability is not None:
            return self.stated_error_probability
        return max((proposal.probability for proposal in self.get_proposals()), default=0.0)

    def get_proposals(self, nbest: int = 0) -> Sequence[Proposal]:
        """All proposals, or with `nbest` > 0 those of the first `nbest` rewrites."""
        if nbest and len(self.rewrites) > 1:
            return pool_rewrites(self.rewrites[:nbest])
        return self.chosen + self.candidates


@dataclass
class Run:
    name: str
    predictions: dict[str, Prediction]
    group: str | None = None
    model: str | None = None  # the directory or bundled model that produced it


def group_by_fix(proposals: Iterable[Proposal]) -> list[list[Proposal]]:
    """Group `proposals` by `fix_id`. A proposal without one is a group by itself."""
    groups: dict[int, list[Proposal]] = {}
    for index, proposal in enumerate(proposals):
        key = -1 - index if proposal.fix_id is None else proposal.fix_id
        groups.setdefault(key, []).append(proposal)
    return list(groups.values())


def concatenate_proposals(parts: Iterable[Sequence[Proposal]]) -> tuple[Proposal, ...]:
    """Join the proposals of a text's `parts`, and renumber `fix_id` so that it stays unique."""
    fix_ids: dict[tuple[int, int], int] = {}
    return tuple(
        p
        if p.fix_id is None
        else p._replace(fix_id=fix_ids.setdefault((index, p.fix_id), len(fix_ids)))
        for index, proposals in enumerate(parts)
        for p in proposals
    )


def join_rewrites_by_rank(
    parts: Sequence[Sequence[Rewrite]],
) -> Iterator[tuple[float, list[Rewrite]]]:
    """For each rank, the mean probability and the rewrite of that rank in each of `parts`.

    A part with fewer rewrites repeats its last one, with probability 0.
    """
    for rank in range(max(map(len, parts), default=0)):
        total = sum(ranked[rank].probability for ranked in parts if rank < len(ranked))
        yield total / len(parts), [ranked[min(rank, len(ranked) - 1)] for ranked in parts]


def pool_rewrites(rewrites: Sequence[Rewrite]) -> tuple[Proposal, ...]:
    """Give each edit the normalized probability of the `rewrites` that contain it."""
    total = sum(rewrite.probability for rewrite in rewrites) or 1.0
    votes: dict[Span, dict[tuple[str, ...], float]] = {}
    for rewrite in rewrites:
        for span, answer in {edit.span: edit.answers[:1] for edit in rewrite.edits}.items():
            answers = votes.setdefault(span, {})
            answers[answer] = answers.get(answer, 0.0) + rewrite.probability / total
    proposals = []
    for span, answers in votes.items():
        probability = sum(answers.values())
        ranked = sorted(filter(None, answers), key=answers.__getitem__, reverse=True)
        conditional = tuple(answers[answer] / (probability or 1.0) for answer in ranked)
        edit = Edit(*span, tuple(answer[0] for answer in ranked))
        proposals.append(Proposal(edit, min(probability, 1.0), conditional))
    return tuple(proposals)
