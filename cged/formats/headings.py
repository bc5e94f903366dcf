"""The headings that name a table's columns, and the keys that name a JSON record's fields."""

import re
from functools import lru_cache
from typing import Literal

Role = Literal["id", "number", "student_id", "text", "reference", "output", "name", "metadata"]

_PATTERNS: dict[Role, str] = {
    "id": "[spn]?id|(unit|sentence|text) id|[编編][号號]",
    # These two need not differ from row to row: a pupil may give several answers.
    "student_id": r"(student|pupil|learner) ?(id|no\.?|number)|[学學座考][号號]",
    "number": r".+ id|no\.?|#|index|number|[题題序][号號]|.+[编編][号號]",
    "reference": "(correct(ed)?( text| sentence| answer)?|correction|target|tgt|trg|ref|reference"
    r"|改正[后後]?|([老教][师師])?修?改[后後的]|([老教][师師])?修改|[订訂修]正|正[确確](句子|答案)|正句"
    r"|[参參]考(答案|句)?|[标標][准準]答案)s? ?\d*",
    "text": "(text|sentence|source|src|essay|original|input|(source|original) (text|sentence)"
    "|((my|your|student) )?(answer|response)|content|body|composition|writing"
    "|句子|文本|([学學]生)?(原[句文]|作文)|[错錯][误誤]句子?|(作文)?[内內]容|正文|病句|[错錯]句|修改前"
    r"|(我的|你的|[学學]生)?(答案|回答)|作答|造句|文章|作[业業]) ?\d*",
    "output": r"(model |system |llm )?(output|pred(ict(ed|ion)?)?|hyp(othesis)?|reply|completion)"
    r"( text)?|(模型|系[统統])?([输輸]出|[预預][测測]|回[复覆])([结結]果)?",
    "name": "((student|pupil|learner)('s)? ?|(your|full|first|last|given|family) ?|chinese "
    "|english )*name|surname|student|pupil|learner|author"
    "|([学學]生|你的|您的)?([中英]文)?(姓名|名字)"
    "|[中英]文名|[学學]生|作者",
    "metadata": "date|time(stamp)?|class|label|score|level|title|topic|prompt|question|instruction"
    "|(teacher('s)? )?(notes?|comments?|feedback)|explanation|日期|(提交)?[时時][间間](戳[记記]?)?"
    "|班[级級]|(作文)?[题題]目|[问問][题題]|要求|[标標][题題]|[备備][注註]|分[数數]|([老教][师師])?[评評][语語]",
}


def normalize_heading(heading: str) -> str:
    return " ".join(re.sub("[_-]", " ", heading.lower()).strip(' \t\u3000\xa0*:："').split())


@lru_cache(maxsize=1000)
def get_heading_role(heading: str) -> Role | None:
    # A form numbers its fields, and words them as questions.
    name = re.sub(r"^\d+[.、．]\s*|^what('s| is) |[?？]$", "", normalize_heading(heading[:60]))
    return next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, name)), None)
