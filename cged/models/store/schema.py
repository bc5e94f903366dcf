"""The schema of model.json and vocabulary.json.

The records are TypedDicts, so that bundled models, which the tests validate, are read without the
0.1 s that importing pydantic takes. Import this module only to validate, or for type checking.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    with_config,
)

from cged.models.architectures import ARCHITECTURES

_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
_OPEN = _STRICT | ConfigDict(extra="allow")
_Probability = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=1, le=64)]


@with_config(_STRICT)
class EncoderMetadata(TypedDict):
    config: dict[str, Any]  # the Hugging Face configuration
    name: str | None  # the base model, which holds the tokenizer and all weights not stored
    revision: str | None
    lora_rank: NonNegativeInt
    first_tuned_layer: NonNegativeInt
    subwords: bool


@with_config(_STRICT)
class HeadMetadata(TypedDict):
    architecture: str
    config: dict[str, Any]  # the architecture's constructor settings
    inference: dict[str, Any]  # the decoder's settings
    vote: dict[str, Any]  # the vote settings for this head alone
    development_scores: dict[str, float]


@with_config(_STRICT)
class ModelMetadata(TypedDict):
    version: Literal[3]
    max_length: PositiveInt  # characters in a segment
    encoder: EncoderMetadata
    heads: Annotated[
        dict[Annotated[str, Field(pattern=r"^\w+$")], HeadMetadata], Field(min_length=1)
    ]
    recipe: dict[str, Any]  # how it was trained
    weights_digest: NotRequired[str]
    vocabulary_digest: NotRequired[str]


@with_config(_STRICT)
class VocabularyRecord(TypedDict):
    ids: dict[str, NonNegativeInt]
    answers: Annotated[str, Field(min_length=1)]
    start: NonNegativeInt
    end: NonNegativeInt
    unknown: NonNegativeInt
    padding: NonNegativeInt
    mask: NotRequired[NonNegativeInt | None]


@with_config(_OPEN)
class _EncoderConfig(TypedDict):
    model_type: str
    vocab_size: PositiveInt


@with_config(_OPEN)
class _BertConfig(_EncoderConfig):
    hidden_size: PositiveInt
    hidden_act: str
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    layer_norm_eps: float


@with_config(_STRICT)
class _NoInference(TypedDict):
    pass


class _IterativeInference(_NoInference):
    keep_threshold: _Probability
    min_error_probability: _Probability
    rounds: _Count


class _BeamInference(_NoInference):
    beams: _Count


class _TransformerInference(_BeamInference):
    fused: bool


@with_config(_OPEN)
class _HeadConfig(TypedDict):
    width: NotRequired[PositiveInt]
    use_lexicon_features: NotRequired[bool]


class _PositionConfig(_HeadConfig):
    span_pointer: bool
    replacement_head: bool
    cloze_classifier: bool


class _TransformerConfig(_HeadConfig):
    layers: PositiveInt
    heads: PositiveInt
    fused: bool


_CONFIG_SCHEMAS = {"position_tagger": _PositionConfig, "transformer": _TransformerConfig}
_INFERENCE_SCHEMAS = {
    "character_tagger": _IterativeInference,
    "edit_decoder": _BeamInference,
    "transformer": _TransformerInference,
}


def validate_record(schema: Any, record: object, *parent_keys: str) -> None:
    """Raise a ValueError that names the first invalid key of `record`, below `parent_keys`."""
    try:
        TypeAdapter(schema).validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, (*parent_keys, *first["loc"])))
        raise ValueError(f"{key}: {first['msg']}" if key else first["msg"]) from None


def validate_inference(architecture: str, inference: Mapping[str, Any], *parent_keys: str) -> None:
    """Raise a ValueError unless `inference` holds exactly the settings of `architecture`."""
    validate_record(_INFERENCE_SCHEMAS.get(architecture, _NoInference), inference, *parent_keys)


def validate_metadata(metadata: ModelMetadata) -> None:
    """Raise a ValueError that names the first invalid key."""
    validate_record(ModelMetadata, metadata)
    config = metadata["encoder"]["config"]
    is_bert = config.get("model_type") in ("bert", "electra")
    validate_record(_BertConfig if is_bert else _EncoderConfig, config, "encoder", "config")
    if is_bert and config["hidden_size"] % config["num_attention_heads"]:
        raise ValueError("encoder.config: hidden_size must be a multiple of num_attention_heads")
    for name, head in metadata["heads"].items():
        if head["architecture"] not in ARCHITECTURES:
            raise ValueError(f"heads.{name}.architecture must be one of {', '.join(ARCHITECTURES)}")
        config_schema = _CONFIG_SCHEMAS.get(head["architecture"], _HeadConfig)
        validate_record(config_schema, head["config"], "heads", name, "config")
        validate_inference(head["architecture"], head["inference"], "heads", name, "inference")
