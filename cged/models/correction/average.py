"""A probability-level ensemble of correction taggers, with the interface of a single one."""

from collections.abc import Sequence

import numpy as np

from cged.models.layers.engine import EncodedBatch, Engine
from cged.text.vocabulary import Array


class AveragedEngine(Engine):
    """Uses the first member's answer indices, and maps them to those of the others."""

    def __init__(self, members: Sequence[Engine]) -> None:
        self._members, first = members, members[0]
        self.vocabulary, self.config = first.vocabulary, first.config
        self.batch_tokens, self.threads = first.batch_tokens, first.threads
        self._answer_maps = [
            np.array(member.vocabulary.get_answer_indices(self.vocabulary.answers))
            for member in members
        ]
        self._split_offsets: list[int] = []  # between the members' concatenated states

    def encode(self, texts: Sequence[str]) -> EncodedBatch:
        batches = [member.encode(texts) for member in self._members]
        self._split_offsets = np.cumsum([b.states.shape[-1] for b in batches])[:-1].tolist()
        return batches[0]._replace(states=np.concatenate([b.states for b in batches], -1))

    def run(self, method: str, **inputs: Array) -> dict[str, Array]:
        member_states, outputs = np.split(inputs["states"], self._split_offsets, -1), []
        for member, states, indices in zip(
            self._members, member_states, self._answer_maps, strict=True
        ):
            member_inputs = inputs | {"states": states.copy()}
            if (codes := inputs.get("codes")) is not None:
                member_inputs["codes"] = np.column_stack([codes[:, 0], indices[codes[:, 1:]]])
            if "lexicon_features" in inputs:
                features = np.zeros((len(states), len(member.vocabulary.answers)), np.uint8)
                features[:, indices] = inputs["lexicon_features"] * (indices > 0)
                member_inputs["lexicon_features"] = features
            output = member.run(method, **member_inputs)
            if codes is not None:
                is_known = indices > 0
                is_known[0] = True  # the end symbol
                output["characters"] = output["characters"][:, indices] * is_known
            outputs.append(output)
        return {name: np.mean([output[name] for output in outputs], 0) for name in outputs[0]}
