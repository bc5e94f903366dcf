"""F0.5 with many references, and the M2 files that it reads and writes."""

import json
from itertools import pairwise

import pytest

import cged
from annotate.cherrant import extract_character_edits
from annotate.edits import apply_edits
from cged.formats.m2 import format_m2_block, parse_m2
from tests.samples import make_edit
from tests.unit.annotate.test_annotator import SIMPLIFIED, seeded_pairs


def format_block(text, *lines):
    """Lines are T lines, or (start, end, type, correction, annotator)."""
    form = "A {} {}|||{}|||{}|||REQUIRED|||-NONE-|||{}"
    rest = (line if isinstance(line, str) else form.format(*line) for line in lines)
    return "\n".join(["S " + " ".join(text), *rest, "", ""])


ROWS = [
    ("a", "我试三条裙子。", "我试了三条裙子。", "我试过三条裙子。"),
    ("b", "的的的。", "无法标注"),
    ("c", "今天很冷。", "没有错误"),
    ("d", "我学习在家，很幸富。", "我在家学习，很幸福。"),
]
TABLE = "".join("\t".join(row) + "\n" for row in ROWS)
M2 = (
    format_block(ROWS[0][1], (2, 2, "M", "了", 0), (2, 2, "M", "过", 1))
    + format_block(ROWS[1][1], "T0 无法标注", (-1, -1, "NA", "-NONE-", 0))
    + format_block(ROWS[2][1], "T0 没有错误", (-1, -1, "noop", "-NONE-", 0))
    + format_block(ROWS[3][1], (1, 5, "W", "在 家 学 习", 0), (8, 9, "S", "福", 0))
)
OUTPUTS = ["我试过三条裙子。", "的。", "今天太冷。", "我学习在家，很幸福。"]
EXPECTED = (2, 1, 1)  # 过 and 福; 太; the move


def get_counts(result):
    return result["tp"], result["fp"], result["fn"]


def join_columns(*columns):
    return "".join("\t".join(cells) + "\n" for cells in zip(*columns, strict=True))


IDS, SOURCES = [row[0] for row in ROWS], [row[1] for row in ROWS]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("买菜了了。", "买菜了。", [make_edit(3, 3, "R")]),
        ("他的味确实好", "他的味道却好", [make_edit(4, 5, "S", "道却")]),
        ("我很赏欣他", "我很欣赏他", [make_edit(3, 4, "W", "欣赏")]),
        ("我旅游去陌生的地方", "我去陌生的地方旅游", [make_edit(2, 9, "W", "去陌生的地方旅游")]),
        (
            "他在图书馆看一些书每天都",
            "他每天在图书馆看一些书",
            [make_edit(2, 12, "W", "每天在图书馆看一些书")],
        ),
        ("音乐真的对外国人", "外国人真的对音乐", [make_edit(1, 8, "W", "外国人真的对音乐")]),
        (
            "他，今天下午来了",
            "他今天下午，来了",
            [make_edit(2, 2, "R"), make_edit(7, 7, "M", "，")],
        ),
    ],
)
def test_extract_character_edits(source, target, expected):
    assert extract_character_edits(source, target) == [tuple(expected)]


def test_every_alignment_gives_target():
    ties = 0
    for source, target in seeded_pairs(SIMPLIFIED, 1500):
        alignments = extract_character_edits(source, target)
        ties += len(alignments) > 1
        for edits in alignments:
            assert apply_edits(source, edits) == target
            assert all(first.bounds[1] <= second.bounds[0] for first, second in pairwise(edits))
    assert ties > 5


@pytest.mark.parametrize("gold", [("gold.m2", M2), ("gold.txt", TABLE)], ids=["m2", "table"])
@pytest.mark.parametrize(
    "run",
    [
        join_columns(OUTPUTS),
        join_columns(OUTPUTS).replace("\n", "\r\n\r\n"),
        join_columns([" ".join(text) for text in OUTPUTS]),
        join_columns(OUTPUTS).replace("试过三条", "試過三條"),
        join_columns(OUTPUTS[:1] + OUTPUTS[2:]),
        join_columns(IDS, OUTPUTS),
        join_columns(SOURCES, OUTPUTS),
        join_columns(IDS, SOURCES, OUTPUTS),
        join_columns(IDS, OUTPUTS, [row[2] for row in ROWS]),
    ],
)
def test_score_reads_corrected_text_formats(cli, write, gold, run):
    result = json.loads(
        cli("score", write("run.txt", run), write(*gold), "--metric", "f05", "--json").out
    )
    assert get_counts(result) == EXPECTED
    assert [result[key] for key in ("precision", "recall", "f05")] == pytest.approx([2 / 3] * 3)


@pytest.mark.parametrize("form", ["jsonl", "m2", "m2-word"])
@pytest.mark.parametrize("gold", [("gold.m2", M2), ("gold.txt", TABLE)], ids=["m2", "table"])
def test_edit_formats_score_as_corrected_text(cli, write, tmp_path, gold, form):
    pairs, run = write("pairs.tsv", join_columns(IDS, SOURCES, OUTPUTS)), tmp_path / "run"
    cli("annotate", pairs, "--format", form, "-o", run)
    assert cged.score(run, write(*gold), metric="f05") == EXPECTED


def test_score_takes_lists_and_edits(write):
    gold = [row[1:] for row in ROWS]
    assert cged.score(OUTPUTS, gold, metric="f05") == EXPECTED
    word_wide = {"d": [make_edit(8, 9, "S", "幸福")], "c": "没有错误"}
    scores = cged.score(word_wide, write("gold.txt", TABLE), metric="f05")
    assert (scores, scores.f05) == ((1, 0, 2), pytest.approx(1.25 / 3 / (0.25 + 1 / 3)))
    assert cged.score(SOURCES, gold, metric="f05").get_measures() == {
        "precision": 1,
        "recall": 0,
        "f05": 0,
    }


@pytest.mark.parametrize(
    ("source", "corrected"),
    [
        ("這是我們書。", "這是我們的書。"),
        ("這是我們的树。", "這是我們的樹。"),
        ("请把門关上了。", "请把門关上。"),
        ("我買了書。", "我買過書。"),
    ],
)
def test_m2_scores_as_text_in_either_script(write, source, corrected):
    run = write("run.m2", "\n".join(format_m2_block(source, cged.annotate(source, corrected))))
    scores = cged.score(run, [(source, corrected)], metric="f05")
    assert (scores, scores.f05) == (cged.score([corrected], [(source, corrected)], metric="f05"), 1)


def test_traditional_source_is_converted():
    assert cged.score(["這是我們的書。"], [("這是我們書。", "這是我們的書。")], metric="f05") == (
        1,
        0,
        0,
    )
    assert cged.score(["请把门关上。"], [("请把門关上。", "请把门关上。")], metric="f05") == (
        1,
        0,
        0,
    )


def test_alignments_are_pooled(write):
    first, second, mark = (2, 3, "R", "-NONE-", 0), (3, 4, "R", "-NONE-", 0), (4, 5, "S", "！", 0)
    gold = format_block(
        "买菜了了。", "T0-A0 买 菜 了 ！", first, mark, "T0-A1 买 菜 了 ！", second, mark
    )
    assert parse_m2(gold.splitlines(), "")[0].corrected == "买菜了！"
    run = write("run.m2", format_block("买菜了了。", first, mark))
    assert cged.score(run, write("gold.m2", gold), metric="f05") == (3, 0, 1)


def test_reference_is_chosen_by_running_score():
    """Alone, a hit and nine misses beat a false alarm. After many hits, the misses cost more."""
    row = ("一二三四五六七八九十" * 2, "壹二叁四伍六柒八玖十" * 2, "没有错误")
    output = "壹" + row[0][1:]
    assert cged.score([output], [row], metric="f05") == (1, 0, 9)
    easy = ("我很高心。", "我很高兴。")
    assert cged.score([easy[1]] * 9 + [output], [easy] * 9 + [row], metric="f05") == (9, 1, 0)


def test_word_gold_is_scored_by_character(write):
    gold = write("gold.m2", "S 我 很 幸富 。\nA 2 3|||S|||幸福|||REQUIRED|||-NONE-|||0\n")
    assert cged.score(["我很幸福。"], gold, metric="f05") == (1, 0, 0)


@pytest.mark.parametrize(
    ("run", "gold", "problem"),
    [
        (join_columns(OUTPUTS[:2]), M2, "has 2 sentences, but"),
        (M2.replace("今 天", "明 天"), M2, "run.txt:9: the text of unit 3 differs"),
        ("x, correct\n", M2, "not the sentence numbers"),
        (join_columns(OUTPUTS), "1, correct\n", "pass the texts"),
        (join_columns(OUTPUTS), join_columns(SOURCES), "gold.txt:1: no correction"),
        (
            join_columns(OUTPUTS),
            TABLE.replace("没有错误", "没有错误\tchecked"),
            "gold.txt:3: 'checked'",
        ),
        (join_columns(OUTPUTS), M2.replace("A 8 9", "A 8"), "gold.txt:15: expected an S line"),
    ],
)
def test_unpaired_files_are_refused(cli, write, run, gold, problem):
    files = write("run.txt", run), write("gold.txt", gold)
    assert problem in cli("score", *files, "--metric", "f05", code=2).err


def test_compare_takes_several_runs(cli, write):
    gold = write("gold.tsv", "".join(f"{i}\t我很高心。\t我很高兴。\n" for i in range(60)))
    runs = [
        write(f"{right}.txt", "我很高兴。\n" * right + "我太高心。\n" * (60 - right))
        for right in (50, 49, 10)
    ]
    close, far = json.loads(cli("compare", *runs, "--gold", gold, "--metric", "f05", "--json").out)
    assert (close["measures"]["f05"]["p"] > 0.05, far["measures"]["f05"]["p"] < 0.01) == (
        True,
        True,
    )
    assert (close["first_wins"], len(far["first_wins"]), far["second_wins"]) == (["49"], 40, [])
    assert cli("compare", *runs, "--gold", gold, "--metric", "f05").out.count("A wins") == 2


def test_report_needs_no_input(cli, write, tmp_path):
    files = write("run.txt", join_columns(OUTPUTS)), "--gold", write("gold.m2", M2)
    cli("report", *files, "--metric", "f05", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("metric:f05|units:3" in page, "今天很冷" in page) == (True, True)


def test_format_m2_block_by_character():
    lines = list(format_m2_block("我 很幸富了", [make_edit(4, 5, "S", "幸福", "丰富")]))
    assert lines == ["S 我 很 幸 富 了", "A 3 4|||S|||福|||REQUIRED|||-NONE-|||0", ""]


def test_m2_keeps_unordered_ids(cli, write, tmp_path):
    pairs = write(
        "pairs.tsv", "2\t我很幸富。\t我很幸福。\n1\t他比我很高。\t他比我高。\n3\t好。\t好。\n"
    )
    for name in "run.m2", "gold.txt":
        cli("annotate", pairs, "--spans", "char", "-o", tmp_path / name)
    assert cged.score(tmp_path / "run.m2", tmp_path / "gold.txt").com == 1


def test_m2_with_other_text_is_refused(write):
    run = write("run.m2", format_block("今天很热。", (2, 3, "R", "-NONE-", 0)))
    with pytest.raises(cged.InputError, match="the text of unit 1 differs"):
        cged.score(run, write("gold.m2", M2))


def test_na_sentence_is_not_scored(write):
    run = {"1": [], "2": [make_edit(1, 1, "R")], "3": [], "4": []}
    scores = cged.score(run, write("gold.m2", M2))
    assert (scores.correct_units, scores.false_positives, scores.detection) == (1, 0, (0, 0, 2))


@pytest.mark.parametrize("by_word", [False, True])
def test_m2_round_trip_of_longest_unit(by_word):
    """With quadratic work, this would take minutes."""
    text = "他比我很高。今天天气不错。" * 7000
    edits = tuple(make_edit(start, start, "R") for start in range(4, len(text), 13))
    assert parse_m2(list(format_m2_block(text, edits, by_word)), "")[0].edits == edits


def test_looping_output_is_scored():
    gold = [("我喜欢学汉语。", "我喜欢学习汉语。")]
    assert cged.score(["我喜欢" + "学汉语" * 500 + "。"], gold, metric="f05") == (0, 1, 1)
