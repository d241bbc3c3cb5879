"""Finds the class that `use: module:Class` names, in a file beside the policy or in an installed package."""

import importlib
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from handrail.api.options import typed
from handrail.api.stage import Stage
from handrail.engine.user_stages import as_user_stage
from handrail.errors import NotInstalled
from handrail.policy.problems import described
from handrail.spelling import with_hint

_on_path: list[Path] = []  # The folder that we added, if any.


class UserStages:
    """Finds users' stage classes during one load of a policy. A file beside the policy is run afresh, once."""

    def __init__(self, folder: Path, given: Mapping[str, type[Stage]]) -> None:
        self._given = given
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}

    def find(self, use: str) -> type[Stage]:
        """The class that `use` names. Raises ValueError, with the cause."""
        if use in self._given:
            return self._given[use]
        module_name, _, name = use.partition(":")
        module_name = module_name.removesuffix(".py")
        if not name.isidentifier() or not all(each.replace("-", "_").isidentifier() for each in module_name.split(".")):
            raise ValueError("must be module:Class, with dots for folders, such as my_stages:Shout")
        module = self._modules[module_name] = self._modules.get(module_name) or self._load(module_name)
        if not hasattr(module, name):
            stages = (key for key, each in vars(module).items() if isinstance(each, type) and Stage in each.__mro__[1:])
            raise ValueError(with_hint(f"'{module_name}' has no '{name}'", name, stages))
        return as_user_stage(getattr(module, name), use)

    def _load(self, name: str) -> ModuleType:
        if not self._modules:
            _import_from(self._folder)
        file = self._folder / f"{name}.py"
        try:
            return _run(file) if file.is_file() else importlib.import_module(name)
        except NotInstalled:
            raise
        except (Exception, SystemExit) as error:
            is_missing = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")
            if is_missing and not file.is_file():
                cause = f"there is no file {name.replace('.', '/')}.py beside the policy, and no such package"
                raise ValueError(with_hint(cause, name, (each.stem for each in self._folder.glob("*.py")))) from None
            raise ValueError(f"'{name}' could not be imported: {described(error)}") from None


def _import_from(folder: Path) -> None:
    """Makes `folder` importable, and forgets the folder of the last load and the modules that came from it."""
    while _on_path:
        earlier = _on_path.pop()
        own = {each.name for each in pkgutil.iter_modules([str(earlier)])} | {each.name for each in earlier.glob("*/")}
        for top in own & sys.modules.keys():
            spec = sys.modules[top].__spec__
            places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
            if any(Path(place).parent == earlier for place in places):
                for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                    del sys.modules[name]
        sys.path[:] = [each for each in sys.path if each != str(earlier)]
    if str(folder) not in sys.path:  # Last, so that it hides no library.
        sys.path.append(str(folder))
        _on_path.append(folder)
    importlib.invalidate_caches()


def _run(file: Path) -> ModuleType:
    """Runs a file as a new module. An import could give a library of that name, or the file as it was last loaded."""
    module = ModuleType(f"_beside_policy_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # pydantic looks annotations up there.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def with_typed_values(kind: type[Stage], options: dict[str, Any]) -> dict[str, Any]:
    """The options, with YAML's own types where the annotation is Any. Other scalars stay text, for pydantic."""
    untyped = {
        name
        for name, field in kind.model_fields.items()
        if field.annotation in (dict, list, object) or "Any" in str(field.annotation)
    }
    return {name: typed(value) if name in untyped else value for name, value in options.items()}
