"""LanguageTool's HTTP protocol, which editors, office suites and browser add-ons use."""

from collections.abc import Mapping, Sequence
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel

from cged import __version__
from cged.errors import InputError, check_choice
from cged.explanations import KINDS, LANGUAGES, get_kind_name
from cged.explanations.fixes import find_context
from cged.formats.jsonl import Record
from cged.server.batching import MAX_REQUEST_LENGTH, Batcher, check_units
from cged.server.editor_text import EditorText, Part, Underline, get_utf16_length
from cged.server.guard import LANGUAGETOOL_PATH
from cged.server.schemas import parse_json, parse_options
from cged.text.checkability import count_han, describe_unchecked_reason, find_unchecked_reason
from cged.text.chinese_script import is_traditional
from cged.text.units import TextUnit
from ensemble.runs import Prediction

Form = Mapping[str, str]

_VARIANTS = {"zh-CN": "Chinese", "zh-TW": "Chinese (Traditional)"}
_NO_LANGUAGE = {"name": "NoopLanguage", "code": "zz"}  # LanguageTool's name for none that it checks
_SOFTWARE = {
    "name": "cged",
    "version": __version__,
    "buildDate": "",
    "apiVersion": 1,
    "premium": False,
}
# Category and issue type, by which editors colour an underline.
_DEFAULT_CATEGORY = "GRAMMAR", "grammar"
_CATEGORIES = {
    "sound-typo": ("TYPOS", "misspelling"),
    "shape-typo": ("TYPOS", "misspelling"),
    "punctuation": ("PUNCTUATION", "typographical"),
}
_MODES = ("all", "allButTextLevelOnly", "textLevelOnly")
_CONTEXT_LENGTH = 20  # characters on each side
_MAX_SENTENCE_SIDE_LENGTH = 200
_MAX_FIELD_COUNT = 100


class _Data(BaseModel):
    annotation: list[Part] | None = None
    text: str | None = None


async def _parse_form(request: Request) -> Form:
    """Starlette's own parser garbles Chinese that is not percent-encoded, as `curl -d` sends it."""
    try:
        encoded = b"&".join([request.scope["query_string"], await request.body()]).decode()
        return dict(parse_qsl(encoded, True, errors="strict", max_num_fields=_MAX_FIELD_COUNT))
    except ValueError:
        raise InputError("the request is not a URL-encoded form in UTF-8") from None


def _parse_parts(form: Form) -> Sequence[Part]:
    if ("text" in form) == ("data" in form):
        raise InputError("give either text or data, in a URL-encoded form")
    data = _Data(text=form.get("text"))
    if "data" in form:
        data = _Data.model_validate(parse_json(form["data"], "data"))
    if (data.text is None) == (data.annotation is None):
        raise InputError("data needs either text or annotation")
    parts = data.annotation or [Part.model_validate({"text": data.text or ""})]
    check_units([TextUnit("", "".join(part.text + part.interpretation for part in parts))])
    return parts


def _describe_language(form: Form, text: str) -> Record:
    """The confidence is the ratio of Chinese characters among the letters of `text`."""
    requested = form.get("language", "auto").lower().replace("_", "-")
    if requested.partition("-")[0] not in ("auto", "zh"):
        raise InputError(f"language must be auto or one of {', '.join(_VARIANTS)}")
    code = "zh-TW" if is_traditional(text) else "zh-CN"
    detected, confidence = _NO_LANGUAGE, 0.0
    if not find_unchecked_reason(text):
        detected = {"name": _VARIANTS[code], "code": code}
        confidence = min(count_han(text) / max(sum(map(str.isalpha, text)), 1), 1.0)
    code = "zh-TW" if requested == "zh-tw" else "zh-CN"
    used = detected if requested == "auto" else {"name": _VARIANTS[code], "code": code}
    return used | {"detectedLanguage": detected | {"confidence": round(confidence, 2)}}


def _describe_rule(kind: str, language: str) -> Record:
    category, issue_type = _CATEGORIES.get(kind, _DEFAULT_CATEGORY)
    return {
        "id": kind.upper().replace("-", "_"),
        "description": get_kind_name(kind, language),
        "issueType": issue_type,
        "category": {"id": category, "name": category.title()},
    }


def _is_enabled(rule: Record, form: Form) -> bool:
    def is_listed(field: str, name: str) -> bool:
        return name in map(str.strip, form.get(field, "").split(","))

    name, category = rule["id"], rule["category"]["id"]
    if is_listed("enabledRules", name):
        return True
    if is_listed("disabledRules", name) or is_listed("disabledCategories", category):
        return False
    is_restricted = form.get("enabledOnly") in ("true", "yes")
    return not is_restricted or is_listed("enabledCategories", category)


def _format_match(editor: EditorText, underline: Underline, language: str) -> Record:
    start, end, proposal, text = underline.start, underline.end, underline.proposal, editor.text
    rule = _describe_rule(proposal.kind or "other", language)
    offset, length = editor.get_editor_span(underline)
    before = text[max(start - _CONTEXT_LENGTH, 0) : start]
    return {
        "message": proposal.explanation or rule["description"],
        "shortMessage": rule["description"],
        "offset": offset,
        "length": length,
        "replacements": [{"value": fix} for fix in editor.format_fixes(underline)],
        "context": {
            "text": (before + text[start : end + _CONTEXT_LENGTH]).replace("\n", " "),
            "offset": get_utf16_length(before),
            "length": get_utf16_length(text[start:end]),
        },
        "sentence": text[slice(*find_context(text, start, end, _MAX_SENTENCE_SIDE_LENGTH))].strip(),
        "type": {"typeName": "Hint" if proposal.is_suggestion else "Other"},
        "rule": rule,
    }


def _format_matches(editor: EditorText, prediction: Prediction, language: str) -> list[Record]:
    return [_format_match(editor, line, language) for line in editor.find_underlines(prediction)]


def create_languagetool_router(batcher: Batcher) -> APIRouter:
    router = APIRouter(prefix=LANGUAGETOOL_PATH, include_in_schema=False)

    @router.get("/languages")
    async def list_languages() -> list[Record]:
        return [{"name": name, "code": "zh", "longCode": code} for code, name in _VARIANTS.items()]

    @router.api_route("/maxtextlength", methods=["GET", "POST"])
    async def get_max_text_length() -> PlainTextResponse:
        return PlainTextResponse(str(MAX_REQUEST_LENGTH))

    @router.api_route("/configinfo", methods=["GET", "POST"])
    async def get_configuration() -> Record:
        rules = [
            {
                "ruleId": rule["id"],
                "description": rule["description"],
                "categoryId": rule["category"]["id"],
                "categoryName": rule["category"]["name"],
                "locQualityIssueType": rule["issueType"],
            }
            for rule in (_describe_rule(kind, batcher.default_language) for kind in KINDS)
        ]
        parameters = {"maxTextLength": MAX_REQUEST_LENGTH}
        return {"software": _SOFTWARE, "parameter": parameters, "rules": rules}

    @router.api_route("/check", methods=["GET", "POST"])
    async def check_text(request: Request) -> JSONResponse:
        form = await _parse_form(request)
        check_choice("mode", mode := form.get("mode", "all")[:40], _MODES)
        options = parse_options(form.get("options", ""))
        if form.get("level") == "picky":
            options.suggestions = True
        mother_tongue = form.get("motherTongue", "").partition("-")[0]
        language = mother_tongue if mother_tongue in LANGUAGES else batcher.default_language
        editor = await run_in_threadpool(EditorText, _parse_parts(form))
        reply: Record = {"software": _SOFTWARE, "language": _describe_language(form, editor.text)}
        prediction = Prediction()
        if mode != "textLevelOnly":  # every rule here is at sentence level
            units = [editor.unit]
            [prediction] = await batcher.predict(units, language, options, request.is_disconnected)
        reply["warnings"] = {"incompleteResults": False}
        if (reason := prediction.unchecked_reason) and reason != "empty":
            description = describe_unchecked_reason(reason, language)
            reply["warnings"] = {"incompleteResults": True, "incompleteResultsReason": description}
        enabled = {kind for kind in KINDS if _is_enabled(_describe_rule(kind, language), form)}
        chosen = tuple(p for p in prediction.chosen if (p.kind or "other") in enabled)
        prediction = prediction._replace(chosen=chosen)
        reply["matches"] = await run_in_threadpool(_format_matches, editor, prediction, language)
        return JSONResponse(reply)

    return router
