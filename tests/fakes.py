"""A fake diagnoser that knows a few errors, and a real server around any diagnoser."""

import re
import threading
from contextlib import contextmanager
from functools import partial
from io import BytesIO

import docx

from annotate.edits import Edit, M, R, S, W
from cged.text.prose import predict_on_prose
from cged.voting.options import DecisionOptions
from ensemble.runs import Alternative, Prediction, Proposal

# A pattern with a group for each part; each part's type and answers; the kind; the status.
ERRORS = [
    ("一(个)书", [(S, "本", "些")], "measure-word", "applied"),
    ("比我(很)高", [(R,)], "comparison", "applied"),
    ("漂亮()公园", [(M, "的")], "de", "applied"),
    ("(学习在图书馆)", [(W, "在图书馆学习")], "word-order", "applied"),
    ("想()结婚(她)", [(M, "跟她"), (R,)], "separable-verb", "applied"),
    ("(见面)朋友", [(S,)], "separable-verb", "guess"),
    ("(穿)眼镜", [(S, "戴")], "word-choice", "guess"),
    ("(非常)喜欢", [(S, "很")], "adverb", "suggestion"),
    ("再见()$", [(M, "。")], "punctuation", "applied"),
]


class FakeDiagnoser:
    """It raises on 故障, and waits for `resume` on 等待."""

    def __init__(self):
        self.options, self.batches, self.resume = DecisionOptions(), [], threading.Event()

    def predict(self, units, language="en", options=None):
        self.batches.append(units := list(units))
        predict_unit = partial(self._predict_unit, language, options or self.options)
        return predict_on_prose(lambda prose: list(map(predict_unit, prose)), units)

    def _predict_unit(self, language, options, unit):
        if "故障" in unit.text:
            raise KeyError(unit.text)
        if "等待" in unit.text:
            self.resume.wait(60)
        listed = [
            (f"({old})", [(S, new)], "word-list", "applied") for old, new in options.replacements
        ]
        chosen = []
        for pattern, parts, kind, status in [*ERRORS, *listed]:
            if kind in options.disable or (status == "suggestion" and not options.suggestions):
                continue
            template = Proposal(
                Edit(1, 1, R),
                0.3 if status == "suggestion" else 0.8,
                fix_probability=0.6 if status == "applied" else 0.1,
                applied=status == "applied",
                kind=kind,
                explanation=f"{language}: <b>{kind}</b>",
                is_suggestion=status == "suggestion",
            )
            for match in re.finditer(pattern, unit.text):
                if match[1] not in options.never_flag:
                    chosen += _make_fix(match, parts, template._replace(fix_id=len(chosen)))
        chosen.sort(key=lambda proposal: proposal.edit.start)
        return Prediction(unit.id, unit.text, 0.9 if chosen else 0.1, tuple(chosen))


def _make_fix(match, parts, template):
    for group, (error_type, *answers) in enumerate(parts, 1):
        start = match.start(group) + 1
        edit = Edit(start, max(start, match.end(group)), error_type, answers)
        others = [Alternative((edit._replace(answers=(other,)),), 0.15) for other in answers[1:]]
        yield template._replace(edit=edit, alternatives=tuple(others))


@contextmanager
def run_server(diagnoser, language=None):
    """Yield the URL of a real server on a free port of 127.0.0.1."""
    from cged.server.app import create_app
    from cged.server.guard import AccessPolicy
    from cged.server.http_server import create_server, get_listener_url, open_listener

    access = AccessPolicy(other_hosts=["school.example"], origins=["https://school.example"])
    with open_listener("127.0.0.1", 0) as listener:
        server = create_server(create_app(diagnoser, language, access))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield get_listener_url(listener)
        finally:
            server.should_exit = True
            thread.join()


def make_word_file(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(stream := BytesIO())
    return stream.getvalue()


def read_tracked_changes(data):
    """Return the deleted and the inserted texts of the Word file `data`."""
    body = docx.Document(BytesIO(data)).element.body
    return [body.xpath(path) for path in (".//w:delText/text()", ".//w:ins//w:t/text()")]
