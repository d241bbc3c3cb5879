"""Installing and running an encoder, with small random ones in place of the published ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from handrail.cli import main
from handrail.errors import Unavailable
from handrail.models import built_in, loading
from handrail.models.catalog import Model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("installed")]

NAME = "handrail-en"


@pytest.fixture
def publish(tmp_path, installed):
    """Saves an encoder as the hub has it, and returns it."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def save(kind, folder):
        torch.manual_seed(0)
        sizes = {"hidden_size": 64, "num_hidden_layers": 6, "num_attention_heads": 4, "intermediate_size": 96}
        config = getattr(transformers, f"{kind}Config")(vocab_size=50_265, initializer_range=0.1, **sizes)
        model = getattr(transformers, f"{kind}ForMaskedLM")(config).eval().requires_grad_(False)
        for weight in model.parameters():
            if weight.dim() == 1:  # Norms and biases start as ones and zeros, which would hide a mix-up.
                weight += 0.2 * torch.randn_like(weight)
        model.save_pretrained(folder)
        shutil.copy(Path(installed[NAME], built_in.TOKENIZER), folder)
        return model.base_model

    return save


@pytest.fixture
def cache(tmp_path, monkeypatch, installed):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(loading, "_loaded", {})
    return tmp_path / "cache"


@pytest.fixture
def policy(write_policy):
    return str(write_policy({"use": "pii", "ner": {"en": NAME}}))


def files_in(folder):
    return {path.name for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


@pytest.mark.parametrize("kind", ["Bert", "Roberta"])
def test_a_converted_encoder_agrees_with_the_original(publish, tmp_path, kind):
    import torch
    from tokenizers import Tokenizer

    from handrail.models.conversion import convert
    from handrail.models.encoder import Embedder, compile_layers

    original, text = publish(kind, tmp_path), "Nadia Okafor's team flew to Lisbon."
    ids = Tokenizer.from_file(str(tmp_path / built_in.TOKENIZER)).encode(f" {text}").ids
    expected = original(torch.tensor([ids]), output_hidden_states=True).hidden_states[3][0].numpy()
    weights = convert(tmp_path / "config.json", tmp_path / "model.safetensors", 3)
    (window,) = Embedder(tmp_path / built_in.TOKENIZER, weights).windows(text)
    rows = compile_layers(weights, range(1, 3))(compile_layers(weights, range(1))(window.embeddings))
    assert np.linalg.norm(rows - expected) < 0.05 * np.linalg.norm(expected)


def test_a_head_runs_as_it_was_trained():
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file

    from benchmarks.train_names import scores
    from handrail.models.head import Head

    path = built_in.head_file(NAME, "head")
    rows = np.random.default_rng(0).normal(0, 0.05, (9, 3 * 768)).astype(np.float32)
    weights = {name: each.float() for name, each in load_file(path).items()}
    expected = scores(weights, torch.from_numpy(rows)[None])[0].softmax(1).numpy()
    assert np.allclose(Head(path).chances(rows[:, :768], rows[:, 768:]), expected, rtol=1e-3, atol=1e-7)


def test_a_download_that_breaks_leaves_no_model_and_a_whole_one_only_the_converted_files(
    publish, cache, policy, tmp_path, monkeypatch, capsys
):
    def download(repository, file, *, revision, local_dir):
        path = shutil.copy(tmp_path / "hub" / file, local_dir)
        if file == breaks_on:
            raise OSError("No space left on device")
        return path

    publish("Roberta", tmp_path / "hub")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    breaks_on = "model.safetensors"
    assert (main(["models", "install", policy]), main(["check", policy])) == (1, 1)
    assert "handrail-en could not be installed: No space left" in capsys.readouterr().err
    assert files_in(cache) == {built_in.TOKENIZER}
    breaks_on = None
    assert main(["models", "install", policy]) == 0
    assert files_in(cache) == {built_in.TOKENIZER, built_in.WEIGHTS}


def test_an_original_in_the_cache_needs_one_command_and_no_network(publish, cache, policy, capsys):
    repository, revision, _ = built_in.BUILT_IN_MODELS[NAME]
    snapshot = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision
    publish("Roberta", snapshot)
    before = files_in(snapshot)
    assert main(["check", policy]) == 1
    assert "run `handrail models install`" in capsys.readouterr().err
    assert main(["models", "install", policy]) == 0
    assert (built_in.is_installed(NAME), files_in(snapshot)) == (True, before)


@pytest.mark.parametrize("size", [0, 2, 100_000])
def test_a_file_that_was_cut_short_is_named_with_the_remedy(installed, cache, size):
    folder = built_in.encoder_folder(NAME)
    shutil.copytree(installed[NAME], folder)
    with (folder / built_in.WEIGHTS).open("r+b") as file:
        file.truncate(size)
    with pytest.raises(Unavailable, match="is damaged; delete it, and run `handrail models install`"):
        loading.tagger(Model(NAME))
