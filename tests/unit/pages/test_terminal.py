"""A diagnosis as the terminal shows it."""

from cged.outputs.terminal import format_terminal_lines
from cged.text.units import TextUnit
from cged.voting.options import DecisionOptions
from tests.fakes import FakeDiagnoser


def format_text(text, language="en"):
    unit, options = TextUnit("1", text), DecisionOptions(suggestions=True)
    [prediction] = FakeDiagnoser().predict([unit], language, options)
    return [line.strip() for line in format_terminal_lines(unit, prediction, language)]


def test_terminal_alternatives():
    assert format_text("一个书") == [
        "1  一⟦个⟧书",
        "2-2 S  replace 个 → 本  (error 80%, fix 60%)",
        "en: <b>measure-word</b>",
        "Or: replace 个 → 些 (15%)",
    ]


def test_terminal_two_part_fix():
    assert format_text("想结婚她") == [
        "1  想‸结婚⟦她⟧",
        "2-2 M, 4-4 R  rewrite 结婚她 → 跟她结婚  (error 80%, fix 60%)",
        "en: <b>separable-verb</b>",
    ]


def test_terminal_guess_and_suggestion():
    text, suggestion, _, guess, _ = format_text("非常喜欢穿眼镜")
    assert text == "1  ⟨非常⟩喜欢⟦穿⟧眼镜"
    assert suggestion.startswith("1-2 S  suggestion: perhaps replace 非常 → 很")
    assert guess == "5-5 S  perhaps replace 穿 → 戴  (error 80%, fix 10%, not applied)"


def test_terminal_three_results():
    assert format_text("你好。")[1:] == ["correct"]
    assert format_text("Hello.")[1:] == ["Not checked: there are no Chinese characters."]
    assert format_text("Hello.", "zh")[1:] == ["未检查：没有汉字。"]
