"""Where a model that a policy names is on this machine, and how it gets there. Only `install` uses the network."""

import re
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from handrail.errors import NotInstalled
from handrail.models import built_in
from handrail.models.built_in import BUILT_IN_MODELS
from handrail.spelling import with_hint

_SPACY_NAME = re.compile(r"[a-z]{2,3}_\w+", re.ASCII)
_HUB_NAME = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # The first is preferred.
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_EXTRAS = {"ner": ("huggingface_hub", "onnxruntime", "safetensors", "tokenizers"), "torch": ("torch", "transformers")}


class Model(NamedTuple):
    name: str  # A folder's is its absolute path.

    @classmethod
    def named(cls, name: str, policy_folder: str) -> "Model":
        folder = Path(policy_folder, name)
        if name not in BUILT_IN_MODELS and folder.is_dir():
            return cls(str(folder.absolute()))
        if not _HUB_NAME.fullmatch(name):
            raise ValueError(f"is neither a model's name nor a folder: {folder}")
        if name.lower().startswith("handrail") and name not in BUILT_IN_MODELS:
            raise ValueError(with_hint(f"unknown model '{name}'", name, BUILT_IN_MODELS))
        return cls(name)

    @property
    def folder(self) -> Path | None:
        return Path(self.name) if Path(self.name).is_absolute() else None

    @property
    def is_spacy(self) -> bool:
        return (self.folder / "config.cfg").is_file() if self.folder else bool(_SPACY_NAME.fullmatch(self.name))

    def locate(self) -> str:
        """The name or path that the model's library loads it by. Nothing heavy is imported."""
        if self.is_spacy and (self.folder or find_spec(self.name)):
            return self.name
        if self.is_spacy:
            raise self._missing("is not installed")
        if self.folder and (need := _missing_file(self.folder)):
            raise ValueError(f"{self.folder} is no model: it has neither spaCy's config.cfg nor Hugging Face's {need}")
        if need := self._missing_extra():
            raise self._missing(f"cannot run: {need}")
        if self.name in BUILT_IN_MODELS:
            if not built_in.is_installed(self.name):
                raise self._missing("is not installed")
            return str(built_in.encoder_folder(self.name))
        folder = self.folder or self._in_cache()
        if folder is None or _missing_file(folder):
            raise self._missing("is not installed")
        return str(folder)

    def install(self) -> None:
        if self.is_spacy:
            from spacy.cli.download import download

            download(self.name)
            invalidate_caches()
            return
        if need := self._missing_extra():
            raise NotInstalled(need)
        if self.name in BUILT_IN_MODELS:
            built_in.install(self.name)
            return
        from huggingface_hub import list_repo_files, snapshot_download

        files = [Path(name) for name in list_repo_files(self.name) if "/" not in name]
        weights = next((kind for kind in _WEIGHTS if any(file.match(kind) for file in files)), None)
        if weights is None:
            raise NotInstalled("it has no safetensors or PyTorch weights")
        wanted = [file.name for file in files if any(map(file.match, (weights, "*.json", "*.txt", "*.model")))]
        snapshot_download(self.name, allow_patterns=wanted)

    def _missing_extra(self) -> str | None:
        extra = "ner" if self.name in BUILT_IN_MODELS else "torch"
        if all(map(find_spec, _EXTRAS[extra])):
            return None
        return f'it needs the extra handrail[{extra}], as in: pip install ".[{extra}]"'

    def _in_cache(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.name, "config.json")
        return Path(config).parent if isinstance(config, str) else None

    def _missing(self, problem: str) -> NotInstalled:
        return NotInstalled(f"the model '{self.name}' {problem}; run `handrail models install` on this policy")


def _missing_file(folder: Path) -> str | None:
    """The first needed file that the folder lacks. Without its vocabulary a model would load, and find nothing."""
    needs = {"config.json": ["config.json"], "weights": _WEIGHTS, "vocabulary": _VOCABULARIES}
    return next((need for need, names in needs.items() if not any(any(folder.glob(name)) for name in names)), None)
