"""Loading a Hugging Face encoder, and choosing which of its weights are trained."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import nn

from cged.errors import InputError
from cged.models.layers.hub import fetch_base_model

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN's attention is planned anew for each shape

_PROBE_SENTENCE, _MIN_PROBE_ACCURACY = "北京是中国的首都。", 0.3
_LAYER_INDEX = re.compile(r"\blayers?\.(\d+)\.")

type EncoderMetadata = Mapping[str, Any]  # the table `encoder` of a model's metadata


def _call_loader(loader: Any, name: str, directory: Path, **options: Any) -> Any:
    try:
        return loader.from_pretrained(directory, **options)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        problem = f"it is not a complete model directory. {reason}"
        raise InputError(f"cannot load the encoder {name}: {problem}") from None


def load_tokenizer(name: str, revision: str | None) -> Any:
    directory = fetch_base_model(name, revision, weights=False, tokenizer=True)
    return _call_loader(transformers.AutoTokenizer, name, directory)


def load_config(name: str, revision: str | None) -> Any:
    directory = fetch_base_model(name, revision, weights=False)
    return _call_loader(transformers.AutoConfig, name, directory)


def has_masked_lm(encoder: EncoderMetadata) -> bool:
    model_types = ("bert", "xlm-roberta") if encoder["subwords"] else ("bert",)
    return encoder["config"]["model_type"] in model_types


def load_base_model(encoder: EncoderMetadata, pretrained: bool) -> Any:
    """The Hugging Face model, with its masked-LM head; random unless `pretrained`."""
    config = transformers.AutoConfig.for_model(**encoder["config"])
    loader: Any = (
        transformers.AutoModelForMaskedLM if has_masked_lm(encoder) else transformers.AutoModel
    )
    # On a CPU the fused attention's backward pass is slower than the plain one.
    options: dict[str, Any] = {} if torch.cuda.is_available() else {"attn_implementation": "eager"}
    options["dtype"] = torch.float32
    if not pretrained:
        return loader.from_config(config, **options)
    directory = fetch_base_model(encoder["name"], encoder["revision"])
    return _call_loader(loader, encoder["name"], directory, config=config, **options)


def get_masked_lm_head(model: Any) -> Any:
    """The masked-LM head of a base `model` under BERT's attribute names, or None."""
    if hasattr(model, "lm_head"):  # RoBERTa
        head = model.lm_head
        transform = SimpleNamespace(dense=head.dense, LayerNorm=head.layer_norm)
        return SimpleNamespace(transform=transform, bias=head.bias)
    return model.cls.predictions if hasattr(model, "cls") else None


def load_masked_lm(name: str, revision: str | None = None) -> tuple[Any, int]:
    """The base model `name` as it was pre-trained, and its mask token id.

    Raises InputError if its masked-LM head is untrained, as in some published models.
    """
    directory, tokenizer = fetch_base_model(name, revision), load_tokenizer(name, revision)
    model = _call_loader(transformers.AutoModelForMaskedLM, name, directory).eval()
    ids = tokenizer(_PROBE_SENTENCE, return_tensors="pt")["input_ids"][0]
    masked_ids = ids.expand(len(ids), -1).clone().fill_diagonal_(tokenizer.mask_token_id)
    with torch.no_grad():
        logits = model(input_ids=masked_ids).logits.diagonal().T
    if (logits.argmax(-1) == ids)[1:-1].float().mean() < _MIN_PROBE_ACCURACY:
        raise InputError(f"{name} has no trained masked-LM head")
    return model, tokenizer.mask_token_id


def select_trained_weights(encoder: nn.Module, lora_rank: int, first_tuned_layer: int) -> None:
    """Freeze the layers below `first_tuned_layer`, and add adapters if `lora_rank` is not 0."""

    def is_tuned(name: str) -> bool:
        if layer := _LAYER_INDEX.search(name):
            return int(layer[1]) >= first_tuned_layer
        return not (first_tuned_layer or lora_rank)

    for name, parameter in encoder.named_parameters():
        parameter.requires_grad_(is_tuned(name))
    if not lora_rank:
        return
    import peft

    targets = [n for n, m in encoder.named_modules() if isinstance(m, nn.Linear) and is_tuned(n)]
    if not targets:
        raise InputError(f"encoder.first_tuned_layer={first_tuned_layer} leaves no layer to tune")
    config = peft.LoraConfig(r=lora_rank, lora_alpha=lora_rank, target_modules=targets)
    peft.inject_adapter_in_model(config, encoder)


def cast_frozen_weights_to_bf16(encoder: nn.Module) -> None:
    """Spare autocast from converting the frozen weights, and the adapters' input, at each step."""
    for module in encoder.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.bfloat16()
        if hasattr(module, "lora_A"):
            module.cast_input_dtype_enabled = False  # type: ignore[assignment]


def merge_adapters(encoder: nn.Module) -> None:
    for name, module in list(encoder.named_modules()):
        if hasattr(module, "lora_A"):
            adapted: Any = module
            adapted.merge()
            encoder.set_submodule(name, adapted.get_base_layer())
