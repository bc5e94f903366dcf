import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cged.models.layers.lexicon_features import CharacterContext, LexiconFeatureExtractor
from cged.models.position.typo_features import (
    NEIGHBOUR_OFFSETS,
    TYPO_FEATURE_COUNT,
    compute_typo_features,
)
from cged.text.lexicon import load_bundled_lexicon
from cged.text.vocabulary import Vocabulary

ANSWERS = " 篮蓝懒南排休体及急桌"
EXTRACTOR = LexiconFeatureExtractor(ANSWERS)
CONTEXTS = st.builds(CharacterContext, *[st.text("打球迫不待息😀a", max_size=n) for n in (4, 1, 4)])


def extract_features(*context):
    """For each answer: (sound, shape, word before, word after)."""
    features = np.unravel_index(EXTRACTOR([CharacterContext(*context)])[0], (5, 2, 4, 4))
    return dict(zip(ANSWERS, zip(*features, strict=True), strict=True))


def test_extractor_sound_levels():
    features = extract_features("打", "蓝", "球")
    assert [features[character][0] for character in "排南懒篮蓝"] == [0, 1, 2, 3, 4]


def test_extractor_shapes_words_and_idioms():
    assert extract_features("想", "体", "息")["休"] == (0, 1, 0, 2)
    assert extract_features("打", "蓝", "球")["排"][3] == 2
    idiom = extract_features("他迫不", "急", "待地")
    assert idiom["及"][2:] == (3, 3)
    assert idiom["桌"] == idiom[" "] == (0, 0, 0, 0)


@given(st.lists(CONTEXTS, min_size=1))
def test_extractor_independent_of_batch(contexts):
    assert np.array_equal(EXTRACTOR(contexts), [EXTRACTOR([context])[0] for context in contexts])


def test_lexicon_variants_exclude_chinese_characters():
    variants = load_bundled_lexicon().variants
    assert (variants["図"], variants["門"]) == ("图", "门")
    assert not variants.keys() & set("欠芸弁昇喆")


def test_compute_typo_features():
    vocabulary = Vocabulary({}, " 他迫不及急待休体息", 0, 0, 0, 0)
    features = compute_typo_features(vocabulary, ["他迫不急待", "他体息", "他休息"])
    own_word, other_word = np.divmod(
        features[..., NEIGHBOUR_OFFSETS.index(0)] % TYPO_FEATURE_COUNT, 6
    )
    assert other_word[0, 4] == 5
    assert (own_word[1, 2], other_word[1, 2]) == (0, 3)
    assert (own_word[2, 2], other_word[2, 2]) == (2, 0)
