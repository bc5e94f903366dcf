from collections import Counter
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import apply_edits
from annotate.segment import is_han, segment_words
from cged import InputError
from cged.data.packed import get_packed_path
from cged.formats.jsonl import format_corpus_line
from cged.models.layers.examples import pack_rows
from cged.text.units import TextUnit
from cged.training import augmentation
from cged.training.dataset import CorpusStore, TrainingDataset, make_example
from cged.training.recipes import read_recipe
from tests.samples import make_edit

EDITS = (2, 2, "R"), (6, 6, "M", "整"), (6, 6, "S", "大本"), (8, 8, "M", "的")
EXAMPLE = make_example(TextUnit("1", "他是买了一个新书。", tuple(make_edit(*e) for e in EDITS)))
ERRONEOUS = [
    TextUnit("1", f"我有{n}个书。", (make_edit(5, 5, "S", "本"),), f"我有{n}本书。")
    for n in range(10, 60)
]
CORRECT = [TextUnit("1", f"他有{n}本书。", ()) for n in range(10, 60)]


@pytest.fixture
def read_batches(write, tmp_path):
    def write_corpus(name, units):
        return write(name, "".join(format_corpus_line(unit) + "\n" for unit in units))

    def read(*sources, epochs=1, **settings):
        settings |= {"data_dir": str(tmp_path), "batch_tokens": 100}
        stages = {"stages": {"0": {"data": list(sources), "epochs": epochs}}}
        recipe = read_recipe("tiny/position", [settings, stages])
        dataset = TrainingDataset(recipe, 0, CorpusStore(recipe, tmp_path, 1))
        return [dataset.read_examples(index) for index in range(dataset.batch_count)]

    write_corpus("erroneous", ERRONEOUS), write_corpus("correct", CORRECT)
    write_corpus("both", ERRONEOUS + CORRECT)
    read.write_corpus = write_corpus
    return read


def count_texts(batches):
    return Counter(example.text for batch in batches for example in batch)


def test_each_unit_appears_once_an_epoch(read_batches):
    batches = read_batches({"path": "erroneous", "repeat": 2}, {"path": "correct"}, epochs=3)
    expected = {unit.text: 6 for unit in ERRONEOUS} | {unit.text: 3 for unit in CORRECT}
    assert count_texts(batches) == expected
    assert all(75 < sum(e.token_count for e in batch) < 115 for batch in batches)


def test_window_limits_source(read_batches):
    batches = read_batches({"path": "erroneous", "window": [0.5, 1]}, {"path": "correct"})
    errors = [example.has_error for batch in batches for example in batch]
    assert (sum(errors[:20]), sum(errors), len(errors)) == (0, 50, 100)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"use": "corrected"}, [unit.corrected for unit in ERRONEOUS]),
        ({"use": "reversed"}, [unit.corrected for unit in ERRONEOUS]),
        ({"partial": True}, [unit.text for unit in ERRONEOUS]),
        ({"from_line": 51}, [unit.text for unit in CORRECT]),
    ],
)
def test_source_selects_units(read_batches, source, expected):
    assert count_texts(read_batches({"path": "both", **source})) == Counter(expected)


def test_unusable_units_are_dropped(read_batches):
    read_batches.write_corpus("unparsed", [TextUnit("2", "我好很。", (), unparsed_error_count=1)])
    with pytest.raises(InputError, match="no units to learn from"):
        read_batches({"path": "unparsed"})


def test_held_out_units_are_dropped(read_batches):
    read_batches.write_corpus("mixed", [CORRECT[0], TextUnit("2", "今天天气很好。", ())])
    assert list(count_texts(read_batches({"path": "mixed"}, held_out=["correct"]))) == [
        "今天天气很好。"
    ]


@pytest.mark.parametrize("damage", [None, b"", b"not packed"])
def test_stale_packed_copy_is_ignored(read_batches, cli, tmp_path, damage):
    cli("data", "pack", tmp_path / "correct")
    path = read_batches.write_corpus("correct", CORRECT[:1])
    if damage is not None:
        get_packed_path(path).write_bytes(damage)
    assert list(count_texts(read_batches({"path": "correct"}))) == [CORRECT[0].text]


def test_packed_copy_is_used(read_batches, cli, tmp_path, monkeypatch):
    cli("data", "pack", tmp_path / "correct")
    monkeypatch.delattr("cged.training.dataset.pack_corpus")
    assert len(count_texts(read_batches({"path": "correct"}))) == len(CORRECT)


@given(st.lists(st.integers(3, 40), min_size=1, max_size=30), st.integers(1, 6))
def test_pack_rows_never_overlaps(token_counts, row_count):
    offsets, _, row_length = pack_rows(token_counts, row_count)
    spans = sorted((o, o + count) for o, count in zip(offsets, token_counts, strict=True))
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    assert all(start // row_length == (stop - 1) // row_length < row_count for start, stop in spans)


@given(st.integers(0, 1000))
def test_augmentation_keeps_target(seed):
    rng = Random(seed)
    examples = [augmentation.apply_random_edits(EXAMPLE, 0.5, rng) for _ in range(2)]
    (joined,) = augmentation.join_examples(examples, 1, 126, rng)
    assert apply_edits(joined.text, joined.edits) == joined.target == 2 * EXAMPLE.target
    corrected_count = 2 - sum(edit.type == "S" for edit in joined.edits)
    spans = [span.get_source_text(joined.text) for span in joined.precorrected_spans]
    assert spans == ["大本"] * corrected_count


def test_reverse_example_restores_errors():
    example = augmentation.reverse_example(EXAMPLE)
    assert (example.text, apply_edits(example.text, example.edits)) == (
        EXAMPLE.target,
        EXAMPLE.text,
    )
    assert augmentation.reverse_example(EXAMPLE._replace(edits=(make_edit(1, 1, "S"),))) is None


@given(st.randoms(use_true_random=False), st.integers(1, 14), st.sampled_from("RMSW"))
def test_mask_words_avoids_errors(rng, offset, error_type):
    text, error = "我昨天在图书馆借了两本ABC书。", make_edit(offset, offset, error_type)
    example = augmentation.mask_words(make_example(TextUnit("1", text, (error,))), 0.5, rng)
    assert apply_edits(example.input_text, example.masked_words) == text
    for word in example.masked_words:
        assert word.answers[0] in filter(is_han, segment_words(text))
        assert word.bounds[1] < error.bounds[0] or error.bounds[1] < word.bounds[0]
