import random
from itertools import combinations

import pytest

import cged
from annotate.edits import Edit, M, R, W, apply_edits, are_overlapping
from annotate.segment import remove_whitespace
from ensemble.changes import is_punctuation_edit
from tests.samples import CORRECT_EDGE_CASES, make_edit

SIMPLIFIED = "我|他|们|的|了|得|跟|说|见面|汉语|学习|学校|在|家|幸福|一个|图书馆|，|。| |A|😀"
TRADITIONAL = "我|他|們|的|了|著|跟|說|見面|頭髮|發|髮|學校|在|家|裡|裏|一個|後|，|。|\u3000"


def seeded_pairs(vocabulary, count):
    """Sentences, each with a copy in which words were moved, added, dropped and replaced."""
    words, rng = vocabulary.split("|"), random.Random(0)
    for _ in range(count):
        source = rng.choices(words, k=rng.randrange(14))
        target = list(source)
        for _ in range(rng.randrange(5)):
            index = rng.randint(0, len(target))
            block = target[index : index + rng.randrange(3)]
            del target[index : index + len(block)]
            moved = block * (rng.random() < 0.6)
            index = max(0, index + rng.randint(-3, 3) * bool(moved))
            before, after = (rng.choices(words, k=rng.random() < 0.3) for _ in range(2))
            target[index:index] = before + moved + after
        yield "".join(source), "".join(target)


@pytest.mark.parametrize(
    ("source", "corrected", "expected"),
    [
        ("他比我很高。", "他比我高。", [make_edit(4, 4, "R")]),
        ("这是我书。", "这是我的书。", [make_edit(4, 4, "M", "的")]),
        ("我很好", "我很好啊", [make_edit(4, 4, "M", "啊")]),
        ("我是最幸富的人。", "我是最幸福的人。", [make_edit(4, 5, "S", "幸福")]),
        ("这是一个衣服。", "这是一件衣服。", [make_edit(4, 4, "S", "件")]),
        ("我参加了旅团。", "我参加了旅行团。", [make_edit(5, 6, "S", "旅行团")]),
        ("我学习在图书馆。", "我在图书馆学习。", [make_edit(2, 7, "W", "在图书馆学习")]),
        ("我很赏欣他。", "我很欣赏他。", [make_edit(3, 4, "S", "欣赏")]),
        ("這是我書。", "这是我的书。", [make_edit(4, 4, "M", "的")]),
        ("我買了一個衣服。", "我买了一套衣服。", [make_edit(5, 5, "S", "套")]),
        ("我喜欢他的头法。", "我喜歡他的頭髮。", [make_edit(6, 7, "S", "头发")]),
        ("我喜歡他的頭法。", "我喜欢他的头发。", [make_edit(6, 7, "S", "頭髮")]),
        ("我喜歡他的頭發。", "我喜歡他的頭髮。", [make_edit(6, 7, "S", "頭髮")]),
        ("他們看著我。", "他看著我。", [make_edit(2, 2, "R")]),
        ("我以後去。", "我以後會去。", [make_edit(4, 4, "M", "會")]),
        ("我以後不去了。", "我以后不去了。", []),
        ("這裡是高雄。", "這裡是台北。", [make_edit(4, 5, "S", "台北")]),
        ("这是哪吒。", "這是哪吒。", []),
        ("我們去圖書館。", "我们去图书馆。", []),
        ("😀 A 他比我很高", "😀 A 他比我高", [make_edit(8, 8, "R")]),
        # Whitespace is not an error.
        ("他比我很高。", "他 比 我 高 。", [make_edit(4, 4, "R")]),
        ("\u3000\u3000他比我很高。", "他比我高。", [make_edit(6, 6, "R")]),
        ("\u3000\u3000很高。", "他很高。", [make_edit(3, 3, "M", "他")]),
        ("这 是 我 书 。", "这是我的书。", [make_edit(6, 6, "M", "的")]),
        ("我很好。", "\t我很\u200b好。\xa0", []),
        ("我想去。", "我想去 New York。", [make_edit(4, 4, "M", "New York")]),
        # Variant characters are errors.
        ("请把門关上。", "请把门关上。", [make_edit(3, 3, "S", "门")]),
        ("我的書。", "我的书。", [make_edit(3, 3, "S", "书")]),
        ("以後再说。", "以后再说。", [make_edit(2, 2, "S", "后")]),
        ("请把門关好了。", "请把門关好。", [make_edit(6, 6, "R")]),
        ("請把门關上。", "請把門關上。", [make_edit(3, 3, "S", "門")]),
        (
            "我说汉语不好。",
            "我汉语说得不好。",
            [make_edit(2, 4, "W", "汉语说"), make_edit(5, 5, "M", "得")],
        ),
        (
            "我见面他。",
            "我跟他见面。",
            [make_edit(2, 2, "M", "跟"), make_edit(2, 4, "W", "他见面")],
        ),
        ("我爱红楼梦", "我爱《红楼梦》", [make_edit(3, 3, "M", "《"), make_edit(6, 6, "M", "》")]),
        ("好，吧我去。", "好吧，我去。", [make_edit(2, 2, "R"), make_edit(4, 4, "M", "，")]),
        ("我很高心", "我很高兴。", [make_edit(3, 4, "S", "高兴"), make_edit(5, 5, "M", "。")]),
    ],
)
def test_annotate_word_spans(source, corrected, expected):
    assert cged.annotate(source, corrected) == expected


def test_annotate_char_spans():
    assert cged.annotate("我很幸富。", "我很幸福。", spans="char") == [make_edit(4, 4, "S", "福")]


def test_annotate_edit_inside_move():
    edits = cged.annotate("我学习了汉语在北京。", "我在北京学习汉语。")
    assert [e.span for e in edits] == [(2, 9, W), (4, 4, R)]


def test_annotate_adjacent_edits():
    source, target = "他昨天买过了辆车。", "他今天卖台车。"
    assert apply_edits(source, cged.annotate(source, target)) == target


def test_annotate_repetitive_target():
    source, target = "我喜欢学习汉语。", "我喜欢" + "学习汉语" * 500 + "。"
    assert apply_edits(source, cged.annotate(source, target)) == target


@pytest.mark.slow
def test_annotate_length_limit():
    source = "他比我很高。今天天气不错。" * 7000
    assert len(cged.annotate(source, source.replace("很", ""))) == 7000
    with pytest.raises(cged.InputError, match="limit is 100,000"):
        cged.annotate(source * 2, source)


@pytest.mark.parametrize("text", CORRECT_EDGE_CASES)
def test_annotate_preserves_offsets(text):
    assert cged.annotate(text, text) == []
    assert cged.annotate(text + "他比我很高", text + "他比我高") == [
        make_edit(len(text) + 4, len(text) + 4, "R")
    ]


@pytest.mark.parametrize("spans", ["word", "char"])
@pytest.mark.parametrize(
    ("vocabulary", "prefix"),
    [(SIMPLIFIED, ""), (TRADITIONAL, "這個："), (SIMPLIFIED + "|門|门|図", "这话说来还长：")],
    ids=["simplified", "traditional", "variants"],
)
def test_annotate_round_trip(vocabulary, prefix, spans):
    """The prefix keeps both texts in one script."""
    moves = 0
    for pair in seeded_pairs(vocabulary, 1200):
        source, target = (prefix + text for text in pair)
        edits = cged.annotate(source, target, spans)
        assert remove_whitespace(cged.apply_edits(source, edits)) == remove_whitespace(target)
        assert bool(edits) == (remove_whitespace(source) != remove_whitespace(target))
        plain = [e for e in edits if e.type is not W]
        assert not any(are_overlapping(first, second) for first, second in combinations(plain, 2))
        moves += len(edits) - len(plain)
    assert moves > 50


def test_annotate_punctuation_only():
    rng = random.Random(0)
    for _ in range(300):
        words = rng.choices(["我", "好", "学习", "了", "图书馆"], k=6)
        source, target = (
            "".join(word + rng.choice(["", "", "，", "。", ",", "》", "？”"]) for word in words)
            for _ in range(2)
        )
        edits = cged.annotate(source, target)
        assert all(is_punctuation_edit(source, e) for e in edits)
        assert apply_edits(source, edits) == target


def test_edit_coerces_arguments():
    assert cged.apply_edits("我很好", [Edit(2, 2, "M", ("也",))]) == "我也很好"
    assert Edit(2, 2, "m", ["也"]) == Edit(2, 2, M, ("也",))
    with pytest.raises(cged.InputError, match="tuple of strings"):
        Edit(2, 2, "S", answers="非常")
    with pytest.raises(cged.InputError, match="unknown error type"):
        Edit(2, 2, "X")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit(3, 1, R), "ends before it starts"),
        (Edit(0, 1, R), "outside the text"),
        (Edit(3, 4, R), "outside the text"),
        (Edit(5, 5, M, ("啊",)), "outside the text"),
        (Edit(1, 2, M, ("啊",)), "one position"),
        (Edit("1", 2, R), "whole numbers"),
        (Edit(1, 1, M, (7,)), "must be strings"),
        ((1, 1, "R"), "expected an Edit"),
    ],
)
def test_apply_edits_rejects_invalid_edit(edit, message):
    with pytest.raises(cged.InputError, match=message):
        cged.apply_edits("我很好", [edit])


def test_annotate_no_error_markers(cli, write):
    assert cged.annotate("我很好。", "没有错误") == []
    with pytest.raises(cged.InputError, match="no correction"):
        cged.annotate("我很好。", "无法标注")
    rows = "1\t我很好。\t没有错误\n2\t的的的。\t无法标注\n3\t他比我很高。\t他 比 我 高 。\n"
    result = cli("annotate", write("pairs.tsv", rows))
    assert (result.lines, "left out" in result.err) == (["1, correct", "3, 4, 4, R"], True)
    assert "empty.tsv:4" in cli("annotate", write("empty.tsv", rows + "4\t好。\t\n"), code=2).err


def test_annotate_corrected_format(cli, write):
    pairs = write("pairs.tsv", "我说汉语不好。\t我汉语说得不好。\n")
    assert cli("annotate", pairs, "--format", "corrected").lines == ["我汉语说得不好。"]


def test_annotate_pairs_files(cli, write):
    source = write("source.txt", "b\t他比我很高。\n7\t\na\t好。\n")
    expected = ["b, 4, 4, R", "7, correct", "a, correct"]
    assert cli("annotate", source, write("ids.txt", "a\t好。\nb\t他比我高。\n")).lines == expected
    assert cli("annotate", source, write("plain.txt", "他比我高。\n\n好。\n")).lines == expected
    assert (
        "short.txt has 1 sentences, but"
        in cli("annotate", source, write("short.txt", "好。"), code=2).err
    )
    assert cli("annotate", write("pairs.tsv", "他比我很高。\t他比我高。\n")).lines == ["1, 4, 4, R"]


def test_annotate_numeric_ids(cli, write):
    source = write("source.txt", "2\t他比我很高。\n1\t好。\n")
    plain, other = write("plain.txt", "他比我高。\n好。\n"), write("ids.txt", "7\t好。\n1\t好。\n")
    assert cli("annotate", source, plain).lines == ["2, 4, 4, R", "1, correct"]
    assert "ids.txt:1: the id 7 is not in" in cli("annotate", source, other, code=2).err


def test_annotate_fairseq_output(cli, write, tmp_path):
    source = write("source.txt", "a\t𠮷田比我很高。\nb\t我看 NBA 比赛。\n")
    generated = write(
        "generated.txt",
        "2027-01-01 | INFO | loading\nS-1\t我 看 n b a 比 赛 。\nH-1\t-0.1\t我 看 n b a 比 赛 。\n"
        "S-0\t<unk> 田 比 我 很 高 。\nH-0\t-0.2\t<unk> 田 比 我 高 。\nP-0\t-0.1 -0.2\n"
        "H-0\t-0.3\t<unk> 田 比 我 更 高 。\n",
    )
    assert cli("annotate", source, generated).lines == ["a, 5, 5, R", "b, correct"]
    cli("annotate", source, generated, "-o", tmp_path / "run.jsonl")
    votes = write("vote.toml", "[thresholds]\nR = 0.9\nS = 0.3")
    assert cli("vote", votes, tmp_path / "run.jsonl").lines[0] == "a, 5, 5, S, 更"
    swapped = write("swapped.txt", "b\t我看 NBA 比赛。\na\t𠮷田比我很高。\n")
    assert (
        "generated.txt:2: this is not the text" in cli("annotate", swapped, generated, code=2).err
    )
