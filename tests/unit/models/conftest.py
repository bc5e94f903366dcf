import pytest

LEXICON = {"use_lexicon_features": True}
POSITION_CONFIG = {"span_pointer": True, "replacement_head": True, "cloze_classifier": True}
HEADS = {
    "position": ("position_tagger", LEXICON | POSITION_CONFIG, {}),
    "correction": ("edit_tagger", LEXICON, {}),
    "nmt": ("edit_decoder", LEXICON, {"beams": 2}),
    "acceptability": ("unit_classifier", {}, {}),
}


@pytest.fixture(scope="session")
def save_untrained_model():
    """A function that saves a model with random weights over a local base model."""

    def save(path, base_path, head_names, lora_rank=0):
        import torch

        from cged.models.layers.encoder import load_config, load_tokenizer
        from cged.models.multitask import MultiTaskModel
        from cged.models.store.directory import save_model_directory
        from cged.text.vocabulary import Vocabulary

        encoder = {"name": str(base_path), "revision": None, "lora_rank": lora_rank}
        encoder |= {"first_tuned_layer": 0, "subwords": False}
        encoder["config"] = load_config(str(base_path), None).to_diff_dict()
        heads = {
            name: dict(zip(("architecture", "config", "inference"), HEADS[name], strict=True))
            | {"vote": {}, "development_scores": {}}
            for name in head_names
        }
        metadata = {"max_length": 126, "encoder": encoder, "heads": heads, "recipe": {}}
        vocabulary = Vocabulary.from_tokenizer(load_tokenizer(str(base_path), None))
        torch.manual_seed(0)
        weights = MultiTaskModel(metadata, vocabulary, pretrained=True).get_stored_weights()
        for name, weight in weights.items():
            if "lora_" in name:  # a new adapter changes nothing
                torch.nn.init.normal_(weight, std=0.2)
        save_model_directory(
            path, metadata, vocabulary, {n: w.detach() for n, w in weights.items()}
        )
        return path

    return save


@pytest.fixture(scope="session")
def multi_head_model(save_untrained_model, tiny_encoders, tmp_path_factory):
    from cged.models.runtime.export import add_graphs

    path, head_names = tmp_path_factory.mktemp("model"), ("position", "correction", "nmt")
    add_graphs(save_untrained_model(path, tiny_encoders["bert"], head_names, lora_rank=2))
    return path
