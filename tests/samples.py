import html
from pathlib import Path

from annotate.edits import ANSWERED_TYPES, Edit, ErrorType

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"

PAIRS = [
    ("我买了一个书。", "我买了一本书。"),
    ("他比我很高。", "他比我高。"),
    ("这是我书。", "这是我的书。"),
    ("我学习在家。", "我在家学习。"),
    ("今天天气很好。", "今天天气很好。"),
    ("她很喜欢学校。", "她很喜欢学校。"),
]

# Correct texts that are easy to overcorrect.
CORRECT_EDGE_CASES = [
    "我每天看NBA比赛，用iPhone15拍照",
    "我想去 New York 看　朋友。",
    "他说：“好吧……我来——马上。”",
    "今天很开心😀，𠮷田也来了。",
    "我們明天一起去圖書館看書。",
    "这本著作讲的是哪吒。",
    "好。",
    "",
    "   ",
    "Hello, world!",
]


def make_edit(start, end, error_type, *answers):
    return Edit(start, end, ErrorType(error_type), answers)


def format_conllu(rows):
    lines = (
        "\t".join([i, form, *"____", head, relation, *"__"]) for i, form, head, relation in rows
    )
    return "# a comment\n" + "\n".join(lines) + "\n\n"


def format_markup_lines(units):
    """The markup of 2020, which holds everything that earlier editions do."""
    for unit in units:
        yield from ("<DOC>", f'<TEXT id="{html.escape(unit.id)}">', html.escape(unit.text, False))
        yield "</TEXT>"
        if unit.corrected is not None:
            yield from ("<CORRECTION>", html.escape(unit.corrected, False), "</CORRECTION>")
        for start, end, error_type, answers in unit.edits or ():
            offered = html.escape("，".join(answers)) if error_type in ANSWERED_TYPES else ""
            answer = f' answer="{offered}"' if offered else ""
            yield f'<ERROR start_off="{start}" end_off="{end}" type="{error_type}"{answer}></ERROR>'
        yield "</DOC>"
