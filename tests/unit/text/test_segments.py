import pytest
from hypothesis import given
from hypothesis import strategies as st

from cged.text.checkability import find_unchecked_reason
from cged.text.segments import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["你好！", "我很好。", "再见"],
        ["他说：“好。走吧！”", "我们就走了。"],
        ["“真的吗？”，他问。"],
        ["我看了《为什么？》的开头。"],
        ["好。 "],
    ],
)
def test_split_sentences(sentences):
    text = "".join(sentences)
    assert [text[start:end] for start, end in split_sentences(text)] == sentences


@given(st.text("好。！“”（）\n ，a"))
def test_split_sentences_covers_text(text):
    assert "".join(text[start:end] for start, end in split_sentences(text)) == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("我唔知佢去咗邊度。", "cantonese"),
        ("今日天气几好，我哋去行山啦。", "cantonese"),
        ("私は学生です。", "other-language"),
        ("I really like to eat 饺子 at home.", "other-language"),
        ("粤语里“唔”的意思是不。", None),
        ("這件事跟我沒有關係，他不理睬我。", None),
        ("日语里说「図書館へ行く」。", None),
        ("我用Visual Studio Code写代码。", None),
        ("我们在海边度假。", None),
        ("好嘞，我马上来。", None),
        ("我跟他没有关係。", None),
        ("你係边度人？", "cantonese"),
        ("我们要早点解决这个问题。", None),
    ],
)
def test_find_unchecked_reason(text, reason):
    assert find_unchecked_reason(text) == reason
