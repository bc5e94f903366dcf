"""A tiny DATA directory for train_scripts/: our own sentences, in the layout of the real one."""

import bz2
import lzma

from pypinyin import Style, lazy_pinyin

from annotate.segment import is_han, segment_words
from cged.formats.files import write_lines
from cged.formats.m2 import format_m2_block
from cged.formats.submission import format_submission_lines
from cged.parallel_text.annotator import annotate_pair
from cged.text.units import TextUnit
from tests.samples import PAIRS, format_markup_lines

TYPOS = [("我卖了一本书。", "我买了一本书。"), ("今天天汽很好。", "今天天气很好。")]
ORDER = ("他学习在学校。", "他在学校学习。")
COMPLETE_HSK_PAIR_COUNT = 4658  # those after it correct word order alone

_ESSAY = """<ESSAY id="1">
<TEXT>
<P>
我們今天買了一個書。
</P>
</TEXT>
<MISTAKE paragraph="1" start_off="8" end_off="8">
<TYPE>Scl</TYPE>
<CORRECTION>本</CORRECTION>
</MISTAKE>
</ESSAY>"""


def add_prefix(prefix, pairs=PAIRS):
    """Other sentences with the same errors, in characters that the tiny encoders know."""
    return [(prefix + text, prefix + corrected) for text, corrected in pairs]


def _annotate_pairs(pairs):
    return [
        TextUnit(str(number), text, tuple(annotate_pair(text, corrected)), corrected)
        for number, (text, corrected) in enumerate(pairs, 1)
    ]


def _format_rows(pairs):
    return map("\t".join, pairs)


def _build_learner_files(varied):
    prefixes = ("", "他喜欢，", "在学校，", "我在家，", "她很高，", "这本书，")
    training = [*varied, *(pair for prefix in prefixes for pair in add_prefix(prefix))]
    essays, nlpcc = _annotate_pairs(add_prefix("很好，")), _annotate_pairs(add_prefix("是的，"))
    return {
        "cged_datasets/cged2018/train_CGED2018.xml": format_markup_lines(_annotate_pairs(training)),
        "cged_datasets/cged2018/test_CGED2018.xml": _format_rows(unit[:2] for unit in essays),
        "cged_datasets/cged2018/test_truth0.txt": (
            line for unit in essays for line in format_submission_lines(unit.id, unit.edits)
        ),
        "tocfl/essays.sgml": [_ESSAY],
        "extra/cged_pairs.tsv": _format_rows(add_prefix("今天，")),
        "extra/hsk_pairs.tsv": _format_rows([PAIRS[0]] * COMPLETE_HSK_PAIR_COUNT + [ORDER]),
        "extra/hsk_corrections.tsv": _format_rows(PAIRS[1:3]),
        "spelling/train.tsv": _format_rows(TYPOS),
        "spelling/dev.tsv": _format_rows(add_prefix("好，", TYPOS)),
        "m2/nlpcc2018_test.char.m2": (
            line for unit in nlpcc for line in format_m2_block(unit.text, unit.edits)
        ),
        "m2/llm_a.txt": (unit.corrected for unit in nlpcc),
        "m2/llm_b.txt": [nlpcc[0].corrected, *(unit.text for unit in nlpcc[1:])],
    }


def _format_unihan_lines(characters):
    for character in characters:
        point = f"U+{ord(character):04X}"
        yield f"{point}\tkMandarin\t{lazy_pinyin(character, Style.TONE)[0]}\n"
        yield f"{point}\tkCangjie\t{'NYK' if character in '买卖' else ord(character)}\n"
        if character != "買":
            yield f"{point}\tkTGH\t2013:1\n"


def write_data(directory, varied):
    """`varied` are pairs with errors of many kinds. Unihan goes into the subdirectory `unihan`."""
    clean = [corrected for _, corrected in varied]
    text = "".join(clean) + "".join(map("".join, TYPOS))
    listed = sorted(filter(is_han, set(segment_words(text))))
    names = ("c3", "hsk_grammar", "hsk_texts", "stories", "beginner", "tatoeba")
    files = _build_learner_files(varied) | {
        "lexicon/cedict_ts.u8": (f"{w} {w} [{' '.join(lazy_pinyin(w))}] /a word/" for w in listed),
        "lexicon/hsk30.csv": ["Simplified,Pinyin,POS", "本,běn,M", "学习,xuéxí,V", "书,shū,N"],
        **{f"clean/{name}.txt": clean[n :: len(names)] for n, name in enumerate(names)},
    }
    for name, lines in files.items():
        write_lines(directory / name, lines)
    large_files = {
        **{f"{name}.tsv": _format_rows(varied) for name in ("lang8", "hsk_pairs")},
        **{f"{name}.tsv": _format_rows(TYPOS) for name in ("cscd", "wang271k")},
        **{f"{name}.txt": clean for name in ("clean_simple", "clean_prose")},
    }
    (directory / "large").mkdir()
    for name, lines in large_files.items():
        (directory / f"large/{name}.xz").write_bytes(lzma.compress("\n".join(lines).encode()))
    unihan = bz2.compress(
        "".join(_format_unihan_lines(sorted(filter(is_han, {*text, "買"})))).encode()
    )
    (directory / "unihan").mkdir()
    for name in ("DictionaryLikeData", "OtherMappings", "Readings"):
        (directory / f"unihan/Unihan_{name}.txt.bz2").write_bytes(unihan)
