"""Running one head of a model in PyTorch."""

from weakref import WeakValueDictionary

import torch

from cged.models.layers.engine import REPLACEMENT_METHOD, Engine
from cged.models.loading import load_network
from cged.models.multitask import MultiTaskModel
from cged.models.runtime.hardware import has_fast_bf16
from cged.models.store.directory import ModelDirectory
from cged.text.vocabulary import Array


class TorchEngine(Engine):
    def __init__(self, network: MultiTaskModel, head_name: str, bf16: bool) -> None:
        self.network, self.vocabulary, self.bf16 = network.eval(), network.vocabulary, bf16
        self._head = network.heads[head_name]
        self.config = network.metadata["heads"][head_name]["config"]
        self.device = next(network.parameters()).device
        self.batch_tokens = 16_384 if self.device.type == "cuda" else 1024

    def run(self, method: str, **inputs: Array) -> dict[str, Array]:
        module = self.network if method in ("encode", REPLACEMENT_METHOD) else self._head
        tensors = {name: torch.as_tensor(a, device=self.device) for name, a in inputs.items()}
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            outputs = getattr(module, method)(**tensors)
        return {
            name: output if name in self._head.device_outputs else output.cpu().numpy()
            for name, output in outputs.items()
        }


_loaded_networks: WeakValueDictionary[tuple[str, ...], MultiTaskModel] = WeakValueDictionary()


def load_torch_engine(directory: ModelDirectory, device: str, exact: bool) -> TorchEngine:
    """Load the selected head of `directory` on `device`. Its heads share one network in memory."""
    key = directory.digest, repr(directory.metadata), directory.encoder_key, device
    if (network := _loaded_networks.get(key)) is None:
        network = _loaded_networks[key] = load_network(directory).to(device)
    engine = TorchEngine(network, directory.head_name, bf16=not exact and has_fast_bf16(device))
    engine.encoder_key = f"{directory.encoder_key} {device} {exact}"
    return engine
