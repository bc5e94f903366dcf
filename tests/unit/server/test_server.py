"""The JSON API, LanguageTool's protocol and the guards, on a real server on 127.0.0.1."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import Edit, M, R, S, apply_edits
from cged.server.batching import Batcher
from cged.server.editor_text import EditorText, Part
from cged.server.guard import MAX_BODY_BYTES, MAX_WORD_BYTES, AccessPolicy
from cged.server.schemas import Options, Results
from cged.text.units import TextUnit
from cged.voting.diagnosis import Diagnosis
from ensemble.runs import Prediction, Proposal
from tests.fakes import FakeDiagnoser, make_word_file, read_tracked_changes, run_server
from tests.samples import ROOT

DIAGNOSE = "/api/v1/diagnose"


@pytest.fixture(scope="module")
def client():
    with (
        run_server(FakeDiagnoser()) as url,
        httpx.Client(base_url=url, trust_env=False) as http_client,
    ):
        yield http_client


def replace_utf16(text, matches):
    """What an editor makes of a text when the user takes each first suggestion."""
    units = text.encode("utf-16-le")
    for offset, length, new in sorted(matches, reverse=True):
        units = units[: 2 * offset] + new.encode("utf-16-le") + units[2 * (offset + length) :]
    return units.decode("utf-16-le")


def list_replacements(reply):
    matches = (match for match in reply.json()["matches"] if match["replacements"])
    return [(m["offset"], m["length"], m["replacements"][0]["value"]) for m in matches]


def test_manual_example(client):
    request, expected_reply = re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/server.md").read_text("utf-8"), re.S
    )
    [result], [documented] = (
        client.post(DIAGNOSE, content=request).json()["results"],
        json.loads(expected_reply)["results"],
    )
    assert result.keys() == documented.keys()
    assert result["edits"][0].keys() == documented["edits"][0].keys()
    assert result["edits"][0]["replacement"] == documented["edits"][0]["replacement"]
    assert result["corrected"] == documented["corrected"]


def test_diagnose_several_texts(client):
    texts = ["", "😀一个书\r\n见面朋友", " ", "他**学习**在图书馆", "Hello"]
    results = client.post(DIAGNOSE, json={"texts": texts, "language": "zh"}).json()["results"]
    corrected = ["", "😀一本书\r\n见面朋友", " ", "他**学习**在图书馆", "Hello"]
    assert [result["corrected"] for result in results] == corrected
    reasons = [result["unchecked_reason"] for result in results]
    assert reasons == ["empty", None, "empty", None, "no-chinese"]
    book, friend = results[1]["edits"]
    assert (book["start"], book["probability"], book["fix_probability"]) == (3, 0.8, 0.6)
    assert book["explanation"].startswith("zh")
    assert (friend["applied"], friend["replacement"]) == (False, None)


def test_openapi_schema(client):
    schema = client.get("/openapi.json").json()
    assert set(schema["paths"]) == {DIAGNOSE, "/api/v1/word", "/api/v1/word/marked", "/health"}
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("{", 400, "not JSON"),
        pytest.param("[" * 100_000, 400, "nested too deep", id="deep"),
        ("[]", 400, "JSON object"),
        ("{}", 400, "either text or texts"),
        ('{"text": 5}', 400, "text: "),
        ('{"txet": "好"}', 400, "txet: "),
        ('{"text": "好", "language": "fr"}', 400, "language: "),
        ('{"text": "好", "disable": ["typo"]}', 400, "cannot disable 'typo'"),
        ('{"text": "好", "never_flag": "words.txt"}', 400, "never_flag: "),
        ('{"text": "好", "replacements": "pairs.tsv"}', 400, "replacements: "),
        ('{"text": "\\ud83d"}', 400, "Unicode"),
        ('{"\\ud83d": 1}', 400, "Unicode"),
        pytest.param(json.dumps({"text": "a" * 100_001}), 413, "limit is 100,000", id="long"),
        pytest.param(json.dumps({"texts": [""] * 10_001}), 413, "limit is 10,000", id="many"),
    ],
)
def test_diagnose_bad_request(client, body, status, message):
    reply = client.post(DIAGNOSE, content=body)
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_word_endpoints(client):
    data = make_word_file("一个书", "他比我很高")
    results = client.post("/api/v1/word", content=data).json()["results"]
    assert [result["corrected"] for result in results] == ["一本书", "他比我高"]
    marked = client.post("/api/v1/word/marked?reject=1-2-2-S", content=data)
    assert read_tracked_changes(marked.content) == [["很"], []]
    query = {"accept": "1-2-2-S-1,2-1-1-S", "reject": "3-4-4-R"}
    data = make_word_file("一个书", "穿眼镜", "想结婚她")
    marked = client.post("/api/v1/word/marked", params=query, content=data)
    assert read_tracked_changes(marked.content) == [["个", "穿"], ["些", "戴"]]
    assert "damaged" in client.post("/api/v1/word", content=data[:500]).json()["error"]


@pytest.mark.parametrize(
    ("path", "limit"),
    [(DIAGNOSE, MAX_BODY_BYTES), ("/v2/check", MAX_BODY_BYTES), ("/api/v1/word", MAX_WORD_BYTES)],
)
def test_body_limit_declared_length(client, path, limit):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {limit + 1}\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as connection:
        connection.sendall(f"{head}Connection: close\r\n\r\n".encode())
        reply = connection.makefile("rb").read().decode()
    assert reply.startswith("HTTP/1.1 413")
    assert f"the limit is {limit:,}" in reply


def test_body_limit_chunked(client):
    assert client.post(DIAGNOSE, content=iter([b" " * 100_000] * 21)).status_code == 413


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "LocalHost:8081", 200),
        ("Host", "[::1]:8081", 200),
        ("Host", "school.example", 200),
        ("Host", "other.example", 400),
        ("Host", "localhost.other.example", 400),
        ("Host", "192.0.2.7", 400),
        ("Origin", "https://other.example", 403),
        ("Origin", "null", 403),
        ("Origin", "https://school.example", 200),
        ("Origin", "moz-extension://1234", 200),
    ],
)
def test_guard_host_and_origin(client, header, value, status):
    reply = client.post("/v2/check", data={"text": "好"}, headers={header: value})
    assert reply.status_code == status
    may_read = (header, status) == ("Origin", 200)
    assert reply.headers.get("access-control-allow-origin") == (value if may_read else None)


def test_allows_host_on_all_interfaces():
    assert AccessPolicy("0.0.0.0").allows_host("192.0.2.7:8081")
    assert not AccessPolicy("0.0.0.0").allows_host("other.example:8081")


def test_failure_log_omits_text(caplog):
    with run_server(FakeDiagnoser()) as url:
        reply = httpx.get(f"{url}/v2/check?text=故障", trust_env=False)
    logged = "".join(r.getMessage() for r in caplog.records if not r.name.startswith("httpx"))
    assert (reply.status_code, "KeyError" in logged) == (500, True)
    assert not re.search("故障|%E6", logged + reply.text)


def predict_concurrently(diagnoser, texts, languages=("en",), disconnects=False):
    """Queue a request for each text and language while the model is busy, then let it go on."""

    async def is_disconnected():
        return disconnects

    async def send_requests():
        batcher, tasks = Batcher(diagnoser), []
        for text, language in [("等待", "en"), *product(texts, languages)]:
            request = batcher.predict([TextUnit("1", text)], language, Options(), is_disconnected)
            tasks.append(asyncio.create_task(request))
            while (
                len(diagnoser.batches) + len(batcher._queue) < len(tasks) or not diagnoser.batches
            ):
                await asyncio.sleep(0.001)
        diagnoser.batches.clear()
        diagnoser.resume.set()
        return await asyncio.gather(*tasks[1:], return_exceptions=True)

    # The browser's driver may hold this thread's event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, send_requests()).result()


def test_batcher_shares_call():
    diagnoser, texts = FakeDiagnoser(), ["好" * n + "一个书" for n in range(10)]
    marks = [
        prediction.chosen[0]
        for [prediction] in predict_concurrently(diagnoser, texts, ("en", "zh"))
    ]
    assert [len(batch) for batch in diagnoser.batches] == [10, 10]
    assert [(mark.edit.start, mark.explanation[:2]) for mark in marks] == [
        (n + 2, language) for n in range(10) for language in ("en", "zh")
    ]


def test_batcher_interleaves_and_isolates_failure():
    diagnoser, essay = FakeDiagnoser(), "他比我很高。\n\n" * 1200
    [long], [short], failure = predict_concurrently(diagnoser, [essay, "一个书", "故障"])
    assert long.chosen == FakeDiagnoser().predict([TextUnit("1", essay)])[0].chosen
    assert (len(short.chosen), type(failure)) == (1, KeyError)
    assert [unit.text for unit in diagnoser.batches[-1]] == [essay]  # still going, after the rest


def test_batcher_stops_on_disconnect():
    diagnoser = FakeDiagnoser()
    [outcome] = predict_concurrently(diagnoser, ["他比我很高。\n\n" * 1200], disconnects=True)
    assert (type(outcome).__name__, len(diagnoser.batches)) == ("ClientDisconnect", 1)


def test_languagetool_client(client, monkeypatch):
    from language_tool_python import LanguageTool
    from language_tool_python.exceptions import LanguageToolError

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    text = "😀𠮷田买了一个书。\n他比我很高，去很漂亮公园见面朋友。再见"
    with LanguageTool("zh-CN", remote_server=str(client.base_url)) as tool:
        assert tool.correct(text) == "😀𠮷田买了一本书。\n他比我高，去很漂亮的公园见面朋友。再见。"
        book, *_, friend, _ = tool.check(text)
        assert (book.rule_id, book.offset, book.replacements) == ("MEASURE_WORD", 6, ["本", "些"])
        assert book.sentence == "😀𠮷田买了一个书。"
        assert (friend.matched_text, friend.replacements) == ("见面", [])
        tool.disabled_rules, tool.disabled_categories = {"MEASURE_WORD", "DE"}, {"PUNCTUATION"}
        assert [match.rule_id for match in tool.check(text)] == ["COMPARISON", "SEPARABLE_VERB"]
        tool.enabled_rules, tool.enabled_rules_only, tool.mother_tongue = {"DE"}, True, "zh-CN"
        assert [match.message[:2] for match in tool.check(text)] == ["zh"]
        with pytest.raises(LanguageToolError, match="limit is 100,000"):
            tool.check("a" * 100_001)


def check_annotation(client, segments):
    """Take every first replacement for `segments`, in which markup is a tuple with its reading."""
    parts = [
        {"text": p} if isinstance(p, str) else dict(zip(("markup", "interpretAs"), p, strict=False))
        for p in segments
    ]
    reply = client.post("/v2/check", data={"data": json.dumps({"annotation": parts})})
    text = "".join(segment if isinstance(segment, str) else segment[0] for segment in segments)
    return replace_utf16(text, list_replacements(reply)), len(reply.json()["matches"])


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        (["他每天学习在", ("  ", "  "), "图书馆", ("  ", "  "), "。"], None),
        (["他每天学习", ("\\textbf{",), "在图书馆", ("}",), "。"], None),
        (["他每天学习在", ("<a>",), "图书馆", ("</a>",), "。"], None),
        (["比我", ("<b>",), "很", ("</b>",), "高"], None),
        (["比我", ("&x;", "很"), "高"], None),
        (["漂亮", ("**",), "公园"], None),
        ([("<p 😀>",), "一", ("<b>",), "个", ("</b>",), "书"], "<p 😀>一<b>本</b>书"),
        (["漂亮", ("<a>",), "公园", ("</a>",)], "漂亮的<a>公园</a>"),
        ([("<a>",), "漂亮", ("</a>",), "公园"], "<a>漂亮</a>的公园"),
        (["再见", ("</p>", "\n\n"), "你好"], "再见。</p>你好"),
    ],
)
def test_check_keeps_markup(client, segments, expected):
    original = "".join(segment if isinstance(segment, str) else segment[0] for segment in segments)
    assert check_annotation(client, segments) == (expected or original, 1)


def test_check_one_match_per_error(client):
    assert list_replacements(client.post("/v2/check", data={"text": "我想结婚她"})) == [
        (2, 3, "跟她结婚")
    ]


@pytest.mark.parametrize(
    ("form", "match_count"),
    [
        ({"mode": "textLevelOnly"}, 0),
        ({"mode": "allButTextLevelOnly"}, 1),
        ({"level": "picky"}, 2),
        ({"options": '{"never_flag": ["个"]}'}, 0),
    ],
)
def test_check_options(client, form, match_count):
    reply = client.post("/v2/check", data={"text": "非常喜欢一个书", **form})
    assert len(reply.json()["matches"]) == match_count


@pytest.mark.parametrize(
    ("text", "code", "confidence", "reason"),
    [
        ("This is English.", "zz", 0.0, "Not checked: there are no Chinese characters."),
        ("我喜欢猫。", "zh-CN", 1.0, None),
        ("我喜歡貓OK。", "zh-TW", 0.67, None),
    ],
)
def test_check_detects_language(client, text, code, confidence, reason):
    reply = client.post("/v2/check", data={"text": text, "language": "auto"}).json()
    detected = reply["language"]["detectedLanguage"]
    assert (detected["code"], detected["confidence"]) == (code, confidence)
    assert reply["warnings"].get("incompleteResultsReason") == reason


def test_languagetool_configuration(client):
    configuration = client.get("/v2/configinfo?language=zh-CN").json()
    assert configuration["parameter"]["maxTextLength"] == 100_000
    assert "MEASURE_WORD" in [rule["ruleId"] for rule in configuration["rules"]]
    assert client.get("/v2/maxtextlength").text == "100000"


def test_diagnose_equals_to_dict(client):
    text = "一个书，我想结婚她。\n\n见面朋友"
    [prediction] = FakeDiagnoser().predict([TextUnit("1", text)])
    reply = client.post(DIAGNOSE, json={"text": text}).json()
    assert reply == {"results": [Diagnosis.from_prediction(prediction).to_dict()]}
    assert Results.model_validate(reply).results[0].edits[0].alternatives


def test_diagnose_options_per_request(client):
    def list_kinds(**options):
        reply = client.post(DIAGNOSE, json={"text": "非常喜欢一个书的帐号", **options})
        return [edit["kind"] for edit in reply.json()["results"][0]["edits"]]

    assert list_kinds(suggestions=True) == ["adverb", "measure-word"]
    assert list_kinds(disable=["measure-word"]) == list_kinds(never_flag=["个"]) == []
    assert list_kinds(replacements={"帐号": "账号"}) == ["measure-word", "word-list"]
    assert list_kinds() == ["measure-word"]


@pytest.mark.parametrize(
    ("query", "header", "expected"),
    [
        ("", "zh-CN,zh;q=0.9", "zh"),
        ("", "de,en;q=0.8,zh;q=0.5", "en"),
        ("?language=en", "zh", "en"),
    ],
)
def test_page_language(client, query, header, expected):
    page = client.get(f"/{query}", headers={"Accept-Language": header}).text
    assert f'<html lang="{expected}">' in page


def test_idle_connections_block_nobody(client):
    with ExitStack() as stack:
        for _ in range(501):
            stack.enter_context(socket.socket()).connect(("127.0.0.1", client.base_url.port))
        assert client.get("/health").json()["status"] == "ok"


def test_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr("cged.server.http_server._IDLE_TIMEOUT", 0.05)
    with run_server(FakeDiagnoser()) as url, socket.socket() as connection:
        connection.settimeout(30)
        connection.connect(("127.0.0.1", httpx.URL(url).port))
        assert connection.recv(1) == b""


def test_health_answers_during_parsing(client, monkeypatch):
    started, resume = threading.Event(), threading.Event()

    def get_passages_slowly(unit):
        started.set()
        assert resume.wait(30)
        return ()

    monkeypatch.setattr("cged.server.batching.get_passages", get_passages_slowly)
    with ThreadPoolExecutor(1) as executor:
        reply = executor.submit(client.post, DIAGNOSE, json={"text": "[" * 1000}, timeout=60)
        assert started.wait(30)
        assert client.get("/health").status_code == 200
        resume.set()
        assert reply.result().status_code == 200


def test_check_form_parsing(client):
    assert list_replacements(client.post("/v2/check", content="language=zh&text=一个书")) == [
        (1, 1, "本")
    ]
    for body, message in [
        ("language=en-US&text=hi", "language must be"),
        ("language=zh-CN", "either text or data"),
        ("data={", "not JSON"),
        ("text=好&mode=fast", "mode must be"),
        ('data={"annotation":[5]}', "annotation.0"),
        ("text=%FF", "UTF-8"),
    ]:
        reply = client.post("/v2/check", content=body)
        assert (reply.status_code, message in reply.text) == (400, True)


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from("好😀"), st.sampled_from([None, R, S])),
        min_size=1,
        max_size=6,
    ),
    st.booleans(),
)
def test_underline_fixes_compose(positions, appends):
    text = "".join(character for _, character, _ in positions)
    edits = [Edit(len(text) + 1, len(text) + 1, M, ("。",))] * appends
    for position, (inserts, _, error_type) in enumerate(positions, 1):
        edits += [Edit(position, position, M, ("的",))] * inserts
        if error_type:
            edits.append(Edit(position, position, error_type, ("𠮷",) * (error_type is S)))
    editor = EditorText([Part(text=text)])
    underlines = editor.find_underlines(Prediction(chosen=tuple(map(Proposal, edits))))
    matches = [(*editor.get_editor_span(u), editor.format_fixes(u)[0]) for u in underlines]
    assert all(length for _, length, _ in matches)
    assert replace_utf16(text, matches) == apply_edits(text, edits)


def test_serve_port_in_use(cli, client):
    port = client.base_url.port
    assert f"cannot listen on 127.0.0.1, port {port}" in cli("serve", "--port", port, code=2).err


@pytest.mark.slow
def test_serve_default_model(cli):
    text = "我昨天买了一个书。"
    expected = cli("diagnose", "--text", text, "--format", "corrected").out.strip()
    command = [sys.executable, "-m", "cged", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            lines = (re.search(rb"serving on (http://127.0.0.1:\d+)", x) for x in server.stdout)
            url = next(filter(None, lines))[1].decode()
            reply = httpx.post(url + DIAGNOSE, json={"text": text}, trust_env=False, timeout=60)
            httpx.get(f"{url}/v2/check?text={text}", trust_env=False, timeout=60)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stdout.read(), server.wait()) == (b"", 0)
    assert reply.json()["results"][0]["corrected"] == expected != text


def test_full_queue_is_refused(client, monkeypatch):
    monkeypatch.setattr("cged.server.batching.MAX_QUEUE_LENGTH", 0)
    assert client.post(DIAGNOSE, json={"text": "好"}).status_code == 503
    assert client.get("/health").status_code == 200
