"""String features of a change. Rules can require them, and weights.json ranks kinds by them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from annotate.edits import Edit, swap_blocks
from annotate.punctuation import is_punctuation
from cged.explanations.fixes import TextChange
from cged.explanations.rules import compile_pattern
from cged.explanations.words import (
    get_first_word,
    get_last_word,
    get_word_class,
    is_common_pair,
    is_common_word,
    is_idiom,
    is_in_dictionary,
    load_usage_notes,
)
from cged.text.lexicon import MAX_WORD_LENGTH, load_bundled_lexicon, normalize_syllable

_CLAUSE_END = re.compile(r"\W")
# Words that indicate a sentence pattern from anywhere in the clause.
_CUE_WORDS = re.compile(
    "[比把被让使没不得的是越更最吗呢才就都也每在了过着给跟对会能要想？]|一样|什么|怎么|还是|正在"
    "|虽然|因为|如果|只要|只有|不管|无论|即使|不但|不仅|既然|尽管|除了"
)
_MACRO_NAMES = ("measure", "degree", "modal", "preposition", "place", "conjunction", "adverb")


def guess_word_order(text: str, edit: Edit) -> Edit:
    """Give a W `edit` with no answer its first word last, which is enough to classify it."""
    if edit.replacement is not None:
        return edit
    old = edit.get_source_text(text)
    pivot = len(get_first_word(old))
    return edit._replace(answers=(swap_blocks(old, pivot),))


@lru_cache(maxsize=4096)
def _find_macros(word: str) -> list[str]:
    return [name for name in _MACRO_NAMES if compile_pattern(f"@{name}").fullmatch(word)]


def _find_similarities(old: str, new: str) -> set[str]:
    """The ways in which the character `old` resembles `new`."""
    lexicon = load_bundled_lexicon()
    readings = set(lexicon.get_readings(old)), set(lexicon.get_readings(new))
    first, second = ({syllable[:-1] for syllable in each} for each in readings)
    tests = {
        "same-tone": readings[0] & readings[1],
        "same-sound": first & second,
        "near-sound": set(map(normalize_syllable, first)) & set(map(normalize_syllable, second)),
        "look-alike": new in lexicon.shapes.get(old, "") or old in lexicon.shapes.get(new, ""),
        "variant-form": lexicon.variants.get(old) == new or lexicon.variants.get(new) == old,
    }
    return {name for name, holds in tests.items() if holds}


def _is_in_word(before: str, middle: str, after: str) -> bool:
    return is_common_pair(before[-1:] + middle[:1]) or is_common_pair(middle[-1:] + after[:1])


def _extract_spelling_features(core: TextChange) -> Iterator[str]:
    """Features of a typo. 蓝球 → 篮球 has `same-tone`, `makes-word` and `was-no-word`."""
    old, new = core.old, core.new
    similarities: set[str] = set()
    if 0 < len(old) == len(new) <= MAX_WORD_LENGTH:
        pairs = (pair for pair in zip(old, new, strict=True) if pair[0] != pair[1])
        similarities = set.intersection(*(_find_similarities(*pair) for pair in pairs))
    if len(new) == 1 and len(old) <= 1:
        makes_word, was_word = (_is_in_word(core.before, part, core.after) for part in (new, old))
        if makes_word:
            yield "makes-word"
        if not was_word:
            yield "was-no-word"
        yield f"spelling:{makes_word:d}{was_word:d}{len(old)}:{'+'.join(sorted(similarities))}"
    if old and not new and (core.before.endswith(old) or core.after.startswith(old)):
        yield "doubled"
    yield from similarities


def _drops_content_word(one: str, other: str) -> bool:
    """Whether `one` has a word with a meaning of its own that `other` lacks: 了解 is no 了."""
    pairs = (one[index : index + 2] for index in range(len(one) - 1))
    return any(
        get_word_class(pair) in ("N", "V", "Adj")
        and not set(pair) <= set(other)
        and not compile_pattern("@grammatical").fullmatch(pair)
        for pair in pairs
    )


def _extract_move_features(change: TextChange) -> Iterator[str]:
    """The deleted and inserted characters, and what moves if the others are reordered."""
    old, new = change.core.old, change.core.new
    counts = Counter(old)
    counts.subtract(new)
    deleted = "".join(character * count for character, count in counts.items())
    inserted = "".join(character * -count for character, count in counts.items())
    yield from (f"gone:{character}" for character in deleted)
    yield from (f"added:{character}" for character in inserted)
    if is_punctuation(deleted + inserted):
        yield "only-marks"
    shorter, longer = sorted((old, new), key=len)
    rest = iter(longer)  # each `in` reads on from the last, so this finds a subsequence
    if len(old) - len(deleted) < 2 or all(character in rest for character in shorter):
        return
    yield from ["moved"] if deleted or inserted else ["moved", "reordered"]
    pair = (change.core.before[-1:] + old)[:2]
    if is_common_pair(pair) and pair[1] in new[1:] and pair not in change.core.before[-1:] + new:
        yield "splits-word"
        yield f"splits:{get_word_class(pair)}"
    for name, part in (("old", old), ("new", new)):
        yield f"{name}-starts:{part[0]}"
        yield f"{name}-starts:{get_word_class(get_first_word(part))}"
        yield f"{name}-starts-with:{part[:2]}"
        yield f"{name}-ends:{part[-1]}"
        yield f"{name}-ends:{get_word_class(get_last_word(part))}"
        for macro in (*_MACRO_NAMES, "duration", "time"):
            if compile_pattern(f"@{macro}").match(part):
                yield f"{name}-starts-as:{macro}"
    yield from (f"moves:{character}" for character in old)
    groups = ("duration", "time", "separable", "numeral")
    yield from (f"moves-a:{g}" for g in groups if compile_pattern(f"@{g}").search(change.old))
    yield f"moves-length:{min(len(old), 6)}"


def extract_features(change: TextChange) -> set[str]:
    """一«个→本»书 has `core:个→本`, `shape:11` (the two lengths), `next-word:书` and many more."""
    core = change.core
    features = {*_extract_move_features(change), *_extract_spelling_features(core)}
    is_local = "moved" not in features
    action = f"{core.old}→{core.new}" if is_local else "move"
    shape = f"{min(len(core.old), 2)}{min(len(core.new), 2)}" if is_local else "move"
    features |= {"always", f"shape:{shape}", f"core:{action}"}
    if not (_drops_content_word(core.old, core.new) or _drops_content_word(core.new, core.old)):
        features.add("grammar-only")
    if not is_common_pair((core.new or core.old)[-1:] + core.after[:1]):
        features.add("ends-word")
    if is_local:
        features |= {f"old:{change.old}", f"new:{change.new}"}
        features.add(f"classes:{get_word_class(change.old)}→{get_word_class(change.new)}")
        for name, word in (("old", change.old), ("new", change.new)):
            features.add(f"{name}-class:{get_word_class(word)}{min(len(word), 3)}")
            features.update(f"{name}-is:{macro}" for macro in _find_macros(word))
    neighbours = {"previous": get_last_word(core.before), "next": get_first_word(core.after)}
    for side, word in neighbours.items():
        for feature in (f"{side}:{get_word_class(word)}", f"{side}-word:{word}"):
            features |= {feature, f"{action}|{feature}"}
    clause = _CLAUSE_END.split(core.before)[-1]
    contexts = {"earlier": core.before.removesuffix(clause), "before": clause, "after": core.after}
    for side, words in contexts.items():
        for cue in _CUE_WORDS.findall(words):
            features |= {f"{shape}|{side}:{cue}", f"{action}|{side}:{cue}"}
    if compile_pattern("@numeral").fullmatch(core.before[-1:]):
        features.add(f"{shape}|after-numeral")
    if compile_pattern("@separable").search(core.before[-2:] + core.old + core.after[:1]):
        features.add(f"{shape}|separable")
    return features


def _makes_idiom(words: TextChange) -> bool:
    """Whether `words` restores a set phrase of four characters, and no mere word: 众所«之→周»知."""
    core, is_word = words.core, is_common_word(words.old) or is_common_pair(words.new)
    if is_word or not 0 < len(core.old) == len(core.new) <= 4:
        return False
    starts = range(max(len(core.before) + len(core.new) - 4, 0), len(core.before) + 1)
    source, target = (core.before + part + core.after for part in (core.old, core.new))
    return any(is_idiom(target[i : i + 4]) and not is_idiom(source[i : i + 4]) for i in starts)


def extract_word_features(words: TextChange) -> Iterator[str]:
    """Features that only the wording rules use. `words` is a change of whole words."""
    old, new = words.old, words.new
    for name, word in (("old", old), ("new", new)):
        yield f"{name}-class:{get_word_class(word)}"
        if word in load_usage_notes():
            yield f"{name}-has-usage"
    if words.blocks:
        yield "swap:" + "-".join(get_word_class(get_first_word(block)) for block in words.blocks)
    if len(new) > 1 and is_common_word(new):
        yield "new-is-word"
        if old and old in new:
            yield "lengthens-word"
    if get_word_class(get_first_word(words.after)) == "N":
        yield "noun-follows"
    if _makes_idiom(words):
        yield "makes-idiom"
    # 很多 and 不好 are phrases, which no dictionary lists.
    is_phrase = any(character in load_usage_notes() for character in old[:1] + old[-1:])
    if set(old) & set(new) and new not in old and not (is_phrase or is_in_dictionary(old)):
        yield "old-is-no-word"
    if set(old) & set(get_last_word(words.before) + get_first_word(words.after)):
        yield "overlaps-neighbour"
