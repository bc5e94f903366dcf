"""Finding the corrected sentence in a language model's reply.

Replies are worded in too many ways to list. So a reply is cut wherever a label, a quotation or an
explanation could begin or end, and the cut that is most like the source is taken.
"""

import re
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from annotate.segment import HAN
from cged.errors import InputError, abbreviate_list, log
from cged.parallel_text.annotator import build_prediction
from cged.text.units import TextUnit, find_text_error
from ensemble.runs import Run

_MIN_SIMILARITY = 0.55
_MIN_KEPT_RATIO = 0.8  # of the characters, for a sentence that is only reordered
_MAX_BOUNDARY_COUNT = 24
# A model's thoughts, its special tokens, and a terminal's colours.
_NON_CONTENT = re.compile(
    r"<think>.*?</think>|\[(?:CLS|SEP|PAD)\]|\x1b\[[0-9;?]*[A-Za-z]", re.DOTALL
)
_BETWEEN_TOKENS = re.compile(f"(?<=[{HAN}，。]) (?=[{HAN}，。！？])")
_STRUCK = re.compile(r"~~.+?~~")
_DECORATIONS = ("**", "__", "`", "<b>", "</b>", "<u>", "</u>")
_OPENING = re.compile(
    r"""(?:^|\n)\s*(?:[-*>#]+|\d+[.、)]|[(（]\d+[)）])\s*"""
    r"""|(?:[：:“"「『‘'【\n。！？]|改为|改成|应为|应该是|(?:句子|说法)[是为]|→|->|=>)[ \t]*"""
)
_CLOSING = re.compile(
    r"""(?<=[。！？!?.…”])|(?=[”"」』’'】（(\n]|\s[-—–#/]|——|\s*(?:→|->|=>)|"""
    r"[，,；;]?\s*(?:解释|说明|理由|原因|分析|解析|备注|注|修改\w*|错误\w*|Explanation|Note)[：:])"
)
_NO_ERROR = re.compile(
    r"(?:[没沒]有?|[无無]|不存在|未[发發][现現]).{0,8}(?:[错錯][误誤]?|[语語]病|[问問][题題]|毛病)"
    r"|(?:[无無][需须須]|不[需用必]要?).{0,4}(?:修改|改[动動正]|[纠糾]正)"
    # Not in a denial (不太通顺), nor in the label of a rewrite (正确的说法是…, 更通顺的句子：).
    r"|(?<![不欠更])(?<!不[太够夠很是])(?:正[确確]|通[顺順])(?!\w{0,4}(?:[：:]|[是为為应應][^。]{4}))"
    r"|\bno\b.{0,30}\b(?:errors?|mistakes?|changes?|corrections?)\b"
    r"|(?<!not )\bcorrect\b(?![\w ]{0,16}:)",
    re.IGNORECASE,
)


def _remove_decorations(source: str, reply: str) -> str:
    """Remove from `reply` the Markdown that `source` does not have."""
    reply = _NON_CONTENT.sub("", reply)
    if " " not in source and 4 * len(_BETWEEN_TOKENS.findall(reply)) > len(reply):
        reply = _BETWEEN_TOKENS.sub("", reply)
    if "\\n" not in source:
        reply = reply.replace("\\n", "\n")
    if "~~" not in source:
        reply = _STRUCK.sub("", reply)
    for decoration in _DECORATIONS:
        if decoration not in source:
            reply = reply.replace(decoration, "")
    return reply.strip()


def _find_most_similar_slice(source: str, reply: str) -> str:
    starts = [0, *(match.end() for match in _OPENING.finditer(reply))][:_MAX_BOUNDARY_COUNT]
    ends = [match.start() for match in _CLOSING.finditer(reply)]
    slices = [reply]
    for start in starts:
        near = sorted(ends, key=lambda end: abs(end - start - len(source)))[:_MAX_BOUNDARY_COUNT]
        slices += [reply[start:end].strip() for end in (len(reply), *near) if end > start]
    return max(slices, key=lambda part: Indel.normalized_similarity(source, part))


def _is_correction(source: str, text: str) -> bool:
    """Whether `text` keeps enough of `source` to be its correction."""
    kept = (Counter(source) & Counter(text)).total()
    is_reordered = kept >= _MIN_KEPT_RATIO * max(len(source), len(text))
    return is_reordered or Indel.normalized_similarity(source, text) >= _MIN_SIMILARITY


def extract_correction(source: str, reply: str) -> str | None:
    """The correction in `reply`; `source` if it reports no error; None if it does neither."""
    stripped = source.strip()
    reply = _remove_decorations(stripped, reply)
    if reply == stripped:
        return source
    best = _find_most_similar_slice(stripped, reply)
    if best == stripped:
        # 原句：… 修改后：… quotes the source before it corrects it.
        second = _find_most_similar_slice(stripped, reply.replace(stripped, "\n"))
        best = second if _is_correction(stripped, second) else stripped
    elif not _is_correction(stripped, best):
        return source if _NO_ERROR.search(reply) else None
    return source.replace(stripped, best, 1)


def parse_replies(
    name: str, units: Sequence[TextUnit], replies: Sequence[Sequence[tuple[str, float]]]
) -> Run:
    """The run `name` from each unit's `replies`, which are (text, probability), best first.

    A unit with no reply that corrects it is left out, and so gets no votes.
    """
    if len(replies) != len(units):
        raise InputError(f"there are {len(units)} texts, but {name} has {len(replies)}")
    run, rewritten = Run(name, {}), []
    for unit, ranked_replies in zip(units, replies, strict=True):
        for reply, _ in ranked_replies:
            if problem := find_text_error(reply):
                raise InputError(f"{name}: the reply to {unit.id}: {problem}")
        corrections = [
            (text, p)
            for reply, p in ranked_replies
            if (text := extract_correction(unit.text, reply))
        ]
        if corrections:
            run.predictions[unit.id] = build_prediction(unit, corrections, "word")
        elif unit.text.strip():
            rewritten.append(unit.id)
    if rewritten:
        notice = "%s casts no votes where its reply is a total rewrite, or empty: %s"
        log.warning(notice, name, abbreviate_list(rewritten))
    return run
