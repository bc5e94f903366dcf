"""A stand-in for the models that knows a few errors."""

from ensemble.runs import Prediction, Proposal
from tests.samples import make_edit

# The words to find, the edit's offset in them, its length, its type and its answers.
RULES = [
    ("一个狗", 1, 1, "S", "只"),
    ("我非常高", 1, 2, "R"),
    ("漂亮公园", 2, 1, "M", "的"),
    ("学习在家", 0, 4, "W", "在家学习"),
    ("看X吧", 0, 2, "W", "X看"),
]


def predict_by_rule(units):
    for unit in units:
        edits = [
            make_edit(start, start + length - 1, *fields)
            for words, offset, length, *fields in RULES
            if (start := unit.text.find(words) + offset + 1) > offset
        ]
        chosen = tuple(Proposal(edit, fix_id=index) for index, edit in enumerate(edits))
        yield Prediction(unit.id, unit.text, float(bool(edits)), chosen)
