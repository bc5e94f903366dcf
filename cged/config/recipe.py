"""A recipe: what to train, on which data, and how. docs/training.md explains each key."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

type Ratio = Annotated[float, Field(ge=0, le=1)]
type Group = Literal["position", "correction", "nmt", "acceptability", "syntax"]

# By group and decoder. The first of a group is its default.
_ARCHITECTURES: dict[str, dict[str | None, str]] = {
    "position": {None: "position_tagger"},
    "correction": {"characters": "character_tagger", "edits": "edit_tagger"},
    "nmt": {"characters": "transformer", "edits": "edit_decoder"},
    "acceptability": {None: "unit_classifier"},
    "syntax": {None: "syntax"},
}
_REPLACEMENT_KEYS = ("width", "use_lexicon_features")
_MASKING_KEYS = ("word_mask_probability", "masked_unit_ratio")
# By architecture: the keys of [heads] that shape the network, and those that only training reads.
_HEAD_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "position_tagger": (
        (*_REPLACEMENT_KEYS, "span_pointer", "replacement_head", "cloze_classifier"),
        (*_MASKING_KEYS, "class_weights"),
    ),
    "character_tagger": (_REPLACEMENT_KEYS, ("class_weights",)),
    "edit_tagger": (_REPLACEMENT_KEYS, _MASKING_KEYS),
    "edit_decoder": (_REPLACEMENT_KEYS, _MASKING_KEYS),
    "transformer": ((), ()),
    "unit_classifier": (("width",), ("class_weights",)),
    "syntax": (("syntax_tasks",), ()),
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PruningSettings(Section):
    layers: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)  # those that are kept
    hidden_size: int = Field(ge=1)
    intermediate_size: int = Field(ge=1)


class EncoderSettings(Section):
    """A key that is left out comes from `start_from`, or else from the base model."""

    name: str | None = None
    revision: str | None = None
    lora_rank: int | None = Field(default=None, ge=0)  # 0 fine-tunes every weight
    first_tuned_layer: int | None = Field(default=None, ge=0)
    keep_layers: int | None = Field(default=None, ge=1)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    subwords: bool | None = None
    config: dict[str, Any] = {}  # changes to the configuration; the weights then start random
    prune: PruningSettings | None = None


class HeadSettings(Section):
    width: int = Field(default=384, ge=1)
    span_pointer: bool = False
    replacement_head: bool = False
    cloze_classifier: bool = False
    use_lexicon_features: bool = False
    word_mask_probability: float = Field(default=0, ge=0, le=0.5)
    masked_unit_ratio: Ratio = 1
    class_weights: bool = False
    syntax_tasks: list[Literal["dsp", "dsp+", "drp"]] = ["dsp+", "drp"]


class TransformerSettings(Section):
    width: int = Field(default=512, ge=8, multiple_of=2)
    feed_forward: int = Field(default=2048, ge=8)
    layers: int = Field(default=6, ge=1)
    heads: int = Field(default=8, ge=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    drop_net: float = Field(default=0.25, ge=0, le=0.5)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    copying: bool = False
    beams: int = Field(default=8, ge=1)

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} is not a multiple of heads={self.heads}")
        return self


class Source(Section):
    path: str
    repeat: float = Field(default=1, gt=0)  # 0.4 draws a part; 3 oversamples
    window: tuple[Ratio, Ratio] = (0, 1)  # the part of the stage in which it is drawn
    use: Literal["labelled", "corrected", "reversed"] = "labelled"
    precorrection_probability: Ratio = 0
    join_probability: Ratio = 0
    from_line: int = Field(default=0, ge=0)
    optional: bool = False
    partial: bool = False  # errors other than its edits may be unlabelled
    use_distillation: bool = True

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window[0] >= self.window[1]:
            raise ValueError(f"window={list(self.window)} must start before it ends")
        return self


class Stage(Section):
    name: str
    data: list[Source] = Field(min_length=1)
    epochs: float = Field(default=1, ge=0)  # 0 skips the stage
    learning_rate: float = Field(gt=0)
    warmup_ratio: Ratio = 0.05
    decay_start_ratio: float = Field(default=0, ge=0, lt=1)
    final_learning_rate_ratio: Ratio = 0
    hidden_state_weights: tuple[float, float] = (0, 0)  # at the first step, and at the last
    freeze_encoder: bool = False
    fused: bool = False
    evaluations: int = Field(default=1, ge=0)


class ParameterGroup(Section):
    prefix: str
    learning_rate_ratio: float = Field(default=1, gt=0)
    weight_decay: float | None = Field(default=None, ge=0)


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


class Recipe(Section):
    group: Group
    decoder: Literal["characters", "edits"] | None = None
    auxiliary_heads: list[Literal["correction", "nmt"]] = []
    output: str
    data_dir: str = "data/prepared"
    development: str = "dev.jsonl"
    development_limit: int | None = Field(default=None, ge=1)
    held_out: list[str] = []  # files whose sentences, and near duplicates, are not trained on
    start_from: Annotated[list[str], BeforeValidator(_wrap_in_list)] = []  # several are averaged
    frozen: list[str] = []  # prefixes of parameter names
    teachers: list[str] = []
    distillation_weight: Ratio = 0.7
    seed: int = Field(default=1, ge=0)
    batch_tokens: int = Field(default=1024, ge=8)
    gradient_accumulation_steps: int = Field(default=1, ge=1)
    max_length: int = Field(default=126, ge=8)
    optimizer: Literal["adamw", "muon"] = "adamw"
    weight_decay: float = Field(default=0.01, ge=0)
    parameter_groups: list[ParameterGroup] = []
    ema_decay: float = Field(default=0, ge=0, lt=1)
    save_strategy: Literal["best", "latest"] = "best"
    checkpoint_seconds: float = Field(default=60, ge=0)
    checkpoint_steps: int | None = Field(default=None, ge=1)
    logging_steps: int = Field(default=10, ge=1)
    compile: bool = False
    workers: int | None = Field(default=None, ge=0)  # data loader processes
    encoder: EncoderSettings = EncoderSettings()
    heads: HeadSettings = HeadSettings()
    transformer: TransformerSettings = TransformerSettings()
    stages: list[Stage] = []

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        self.stages = [stage for stage in self.stages if stage.epochs]
        if self.decoder and self.decoder not in _ARCHITECTURES[self.group]:
            raise ValueError(f"decoder has no effect on the group {self.group}")
        if unused_keys := self._find_unused_keys():
            raise ValueError(f"{unused_keys[0]} has no effect on a {self.architecture}")
        if not self.stages and len(self.start_from) < 2:
            raise ValueError("there is no stage to run, and start_from names no models to average")
        if not (self.encoder.name or self.start_from):
            raise ValueError("expected encoder.name or start_from")
        if self.encoder.prune and (self.encoder.config or not self.start_from):
            raise ValueError("encoder.prune requires start_from, and excludes encoder.config")
        if self.uses_hidden_states and not self.teachers:
            raise ValueError("hidden_state_weights requires teachers")
        return self

    def _find_unused_keys(self) -> list[str]:
        is_transformer = self.architecture == "transformer"
        is_unused = {
            f"heads.{key}": not any(key in keys for keys in _HEAD_KEYS[self.architecture])
            for key in self.heads.model_dump(exclude_defaults=True)
        } | {
            "auxiliary_heads": bool(self.auxiliary_heads) and self.group != "position",
            "transformer": self.transformer != TransformerSettings() and not is_transformer,
            "fused": any(stage.fused for stage in self.stages) and not is_transformer,
        }
        return [key for key, value in is_unused.items() if value]

    @property
    def architecture(self) -> str:
        """The primary head's."""
        by_decoder = _ARCHITECTURES[self.group]
        return by_decoder.get(self.decoder) or next(iter(by_decoder.values()))

    @property
    def uses_hidden_states(self) -> bool:
        return any(any(stage.hidden_state_weights) for stage in self.stages)

    def build_head_metadata(self, inherited_config: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Each head's architecture and config. `inherited_config` fills the keys left out."""
        values = self.heads.model_dump() | inherited_config
        values |= self.heads.model_dump(exclude_unset=True)
        architectures = {self.group: self.architecture}
        for group in self.auxiliary_heads:
            architectures[group] = _ARCHITECTURES[group]["edits"]
        heads: dict[str, dict[str, Any]] = {}
        for name, architecture in architectures.items():
            config = {key: values[key] for key in _HEAD_KEYS[architecture][0]}
            if architecture == "transformer":
                config = self.transformer.model_dump()
                config["fused"] = any(stage.fused for stage in self.stages)
            heads[name] = {"architecture": architecture, "config": config}
        return heads
