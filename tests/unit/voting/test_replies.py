import pytest

from cged.voting.replies import extract_correction

BOOK, FIXED = "我昨天买了一个书。", "我昨天买了一本书。"


@pytest.mark.parametrize(
    "reply",
    [
        FIXED,
        f"修改后的句子：{FIXED}",
        f"**修改后：** “{FIXED}”",
        "我昨天买了一**本**书。",
        "我昨天买了一~~个~~**本**书。",
        f'"{FIXED}"',
        f"正确的句子是“{FIXED}”。",
        f"1. {FIXED}",
        f"{FIXED}（“书”的量词是“本”。）",
        f"{FIXED}解释：量词用错了，“个”应改为“本”。",
        f"{FIXED}这里把“个”改成了“本”，其他地方没有错误。",
        f"原句：{BOOK} 修改后：{FIXED}",
        f"{BOOK} → {FIXED}",
        f"这个句子有一个错误。\n\n> {FIXED}\n\n**说明**：原句“{BOOK}”的量词不对。",
        f"<think>“{BOOK}”对吗？</think>Corrected sentence: {FIXED}\\nNote: wrong classifier.",
        f"```\n{FIXED}\n```",
        f"\x1b[32m{FIXED}\x1b[0m",
        f"[CLS] {' '.join(FIXED)} [SEP]",
        f"修改后的句子是{FIXED}",
    ],
)
def test_extract_correction_decorated(reply):
    assert extract_correction(BOOK, reply) == FIXED


@pytest.mark.parametrize(
    "reply",
    [
        "没有语法错误",
        "这个句子是正确的。",
        "**无需修改**",
        "No errors found.",
        "这是一个正确的句子。",
        "句子通顺，是地道的说法。",
        "The sentence is correct.",
        f"“{BOOK}”没有错误。",
    ],
)
def test_extract_correction_no_error(reply):
    assert extract_correction(BOOK, reply) == BOOK


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "抱歉，我无法回答。",
        "昨日，本人购得图书一册。",
        "I bought a book.",
        "正确的说法是“昨日，本人购得图书一册。”",
        "正确句子：昨日，本人购得图书一册。",
        "The correct sentence is: 昨日，本人购得图书一册。",
        "这个句子不正确。",
        "这句话不太通顺。",
        "This is not correct.",
    ],
)
def test_extract_correction_total_rewrite(reply):
    assert extract_correction(BOOK, reply) is None


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("他说：“我有两个书。”", "他说：“我有两本书。”"),
        ("　注：这个答案不正确（见下），很好。", "　注：这个答案不正确（见下）。很好。"),
        ("学习在家", "在家学习。"),
        ("1. 他养了一个**狗**。", "1. 他养了一只**狗**。"),
    ],
)
def test_extract_correction_keeps_source_markup(source, reply):
    assert extract_correction(source, reply) == reply
