"""The JSON API. docs/server.md describes it, and /openapi.json gives its schema."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from cged.errors import InputError
from cged.formats.word import WordFile
from cged.outputs.tracked_changes import mark_word_file
from cged.server.batching import Batcher
from cged.server.guard import WORD_PATH
from cged.server.schemas import (
    DiagnoseRequest,
    Language,
    Options,
    Results,
    parse_json,
    parse_options,
)
from cged.text.units import TextUnit
from cged.voting.diagnosis import Diagnosis
from ensemble.runs import Prediction, Proposal, group_by_fix

MarkNames = Annotated[str, Query(description="Marks as RESULT-START-END-TYPE, with commas.")]
OptionsJson = Annotated[str, Query(description="The options of /api/v1/diagnose, as JSON.")]

_WORD_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def _format_results(units: Sequence[TextUnit], predictions: Sequence[Prediction]) -> Response:
    diagnoses = map(Diagnosis.from_prediction, predictions, units, strict=True)
    return JSONResponse({"results": [diagnosis.to_dict() for diagnosis in diagnoses]})


def _apply_choices(
    prediction: Prediction, result_number: int, accepted: set[str], rejected: set[str]
) -> Iterator[Proposal]:
    """Any part's name stands for its whole fix, and NAME-2 for the fix's second alternative."""
    for parts in group_by_fix(prediction.chosen):
        names = {"-".join(map(str, (result_number, *part.edit.span))) for part in parts}
        is_accepted = not names.isdisjoint(accepted)
        for number, (edits, _) in enumerate(parts[0].alternatives, 1):
            if any(f"{name}-{number}" in accepted for name in names):
                parts, is_accepted = [Proposal(e, fix_id=parts[0].fix_id) for e in edits], True
                break
        if is_accepted:
            yield from (part._replace(applied=True, is_suggestion=False) for part in parts)
        elif names.isdisjoint(rejected):
            yield from parts


def _describe_body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI entry of a body that its route parses itself, whatever its Content-Type."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def create_api_router(batcher: Batcher) -> APIRouter:
    router = APIRouter()
    json_body = _describe_body("application/json", DiagnoseRequest.model_json_schema())
    word_body = _describe_body(_WORD_MEDIA_TYPE, {"type": "string", "format": "binary"})

    async def predict_word_file(
        request: Request, language: str | None, options: Options
    ) -> tuple[list[TextUnit], list[Prediction]]:
        units = (await run_in_threadpool(WordFile, await request.body())).units
        units = [unit._replace(document="word") for unit in units]
        return units, await batcher.predict(units, language, options, request.is_disconnected)

    @router.post("/api/v1/diagnose", openapi_extra=json_body, response_model=Results)
    async def diagnose_texts(request: Request) -> Response:
        """Find the errors in one text or several."""
        body = DiagnoseRequest.model_validate(parse_json(await request.body(), "the body"))
        if (body.text is None) == (body.texts is None):
            raise InputError("give either text or texts")
        texts = (body.texts or []) if body.text is None else [body.text]
        units = [TextUnit("", text) for text in texts]
        predictions = await batcher.predict(units, body.language, body, request.is_disconnected)
        return await run_in_threadpool(_format_results, units, predictions)

    @router.post(WORD_PATH, openapi_extra=word_body, response_model=Results)
    async def diagnose_word_file(
        request: Request, language: Language | None = None, options: OptionsJson = ""
    ) -> Response:
        """Find the errors in each paragraph of a Word file."""
        units, predictions = await predict_word_file(request, language, parse_options(options))
        return await run_in_threadpool(_format_results, units, predictions)

    @router.post(
        f"{WORD_PATH}/marked",
        openapi_extra=word_body,
        response_class=Response,
        responses={200: {"content": {_WORD_MEDIA_TYPE: {}}}},
    )
    async def mark_file(
        request: Request,
        language: Language | None = None,
        options: OptionsJson = "",
        accept: MarkNames = "",
        reject: MarkNames = "",
    ) -> Response:
        """The same Word file, with tracked changes and a comment for each reason."""
        _, predictions = await predict_word_file(request, language, parse_options(options))
        choices = set(accept.split(",")), set(reject.split(","))
        decided = [
            prediction._replace(chosen=tuple(_apply_choices(prediction, number, *choices)))
            for number, prediction in enumerate(predictions, 1)
        ]
        data, comment_language = await request.body(), language or batcher.default_language
        marked = await run_in_threadpool(mark_word_file, data, decided, comment_language)
        return Response(marked, media_type=_WORD_MEDIA_TYPE)

    return router
