"""What `handrail-en` and `handrail-zh` are made of, and how their encoders are installed."""

import shutil
from pathlib import Path
from typing import Any, Literal, NamedTuple

HEADS = Path(__file__).with_name("heads")
PICKER_LAYERS = 1
TOKENIZER = "tokenizer.json"
WEIGHTS = "encoder.npz"

_FORMAT = 1  # Raise it with a new encoder or conversion, so that old files are not taken for new ones.


class BaseEncoder(NamedTuple):
    """The encoder under one of our heads. A head fits only the very weights that it was trained on."""

    repository: str
    revision: str
    layers: int


BUILT_IN_MODELS = {
    "handrail-en": BaseEncoder("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", 6),
    "handrail-zh": BaseEncoder("google-bert/bert-base-chinese", "8f23c25b06e129b6c986331a13d8d025a92cf0ea", 4),
}


def head_file(name: str, part: Literal["head", "picker"]) -> Path:
    return HEADS / f"{name}.{part}.safetensors"


def encoder_folder(name: str) -> Path:
    """It is inside Hugging Face's cache, so that one volume or variable serves every kind of model."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "handrail", name, str(_FORMAT))


def is_installed(name: str) -> bool:
    return all((encoder_folder(name) / file).is_file() for file in (TOKENIZER, WEIGHTS))


def install(name: str) -> None:
    """Keeps only the converted encoder. Files that the cache already has are read there, and are left there."""
    import numpy as np
    from filelock import FileLock
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    from handrail.models.conversion import convert

    repository, revision, layers = BUILT_IN_MODELS[name]
    folder = encoder_folder(name)
    scratch = folder / "download"  # Not a random name, so that the next try clears up after one that was killed.

    def fetched(file: str) -> Path:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, file, revision=revision, local_dir=scratch))

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if is_installed(name):
            return
        scratch.mkdir(exist_ok=True)
        try:
            shutil.copyfile(fetched(TOKENIZER), folder / TOKENIZER)
            weights: dict[str, Any] = convert(fetched("config.json"), fetched("model.safetensors"), layers)
            np.savez_compressed(scratch / WEIGHTS, **weights)
            (scratch / WEIGHTS).replace(folder / WEIGHTS)
        finally:
            shutil.rmtree(scratch)
