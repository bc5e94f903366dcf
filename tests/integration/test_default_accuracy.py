"""Floors under the bundled models' accuracy, on samples of the bundled development sets."""

import pytest

import cged
from cged.data import everyday
from cged.scoring.sentence_rates import compute_sentence_rates

pytestmark = pytest.mark.slow


def compute_rates(path, step, **options):
    examples = everyday.read_everyday(path)[::step]
    diagnoses = cged.load(**options).diagnose([example.text for example in examples], use="fix")
    pairs = zip(examples, diagnoses, strict=True)
    return compute_sentence_rates((e.text, e.corrections, d.corrected) for e, d in pairs)


def test_everyday_floor():
    rates = compute_rates(everyday.DEVELOPMENT_PATH, 2)
    assert rates.fix_rate >= 0.8
    assert rates.miscorrection_rate <= 0.08
    assert rates.overcorrection_rate <= 0.05


def test_correct_texts_ceiling():
    assert compute_rates(everyday.CORRECT_TEXTS_PATH, 4).overcorrection_rate <= 0.05


def test_everyday_floor_with_fast():
    rates = compute_rates(everyday.DEVELOPMENT_PATH, 2, fast=True)
    assert rates.fix_rate >= 0.72
    assert rates.overcorrection_rate <= 0.05
