"""The options of `pii` that name a file. Each is the file's name, and carries what was read from it."""

import re
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema

from handrail.api import files_of

if TYPE_CHECKING:
    from handrail.stages.privacy.registry import Finds

MAX_VALUE_LENGTH = 256

EntityName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_CONTROL = re.compile(r"[\x00-\x1f]")


class ListFile(str):
    values: list[str]


class RegistryFile(str):
    finds: "Finds"


def _file_name(given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        raise ValueError("must be the name of a file")
    return given


def _list_file(given: object, info: ValidationInfo) -> ListFile:
    file = ListFile(_file_name(given))
    file.values = []
    for number, line in enumerate(files_of(info).lines(file), 1):
        # A spreadsheet writes empty cells after the value, and quotes around one with a comma.
        value = line.strip().rstrip(",;")
        if not _LETTER_OR_DIGIT.search(value):
            continue
        if len(value) > MAX_VALUE_LENGTH:
            raise ValueError(f"{file}:{number}: is over {MAX_VALUE_LENGTH} characters; put one value on each line")
        if _CONTROL.search(value):
            raise ValueError(
                f"{file}:{number}: holds a tab or a control character; put one value on each line, in UTF-8"
            )
        file.values.append(cell[1].replace('""', '"') if (cell := _QUOTED_CELL.fullmatch(value)) else value)
    if not file.values:  # An export that has failed, or only begun, must not switch masking off.
        raise ValueError(f"{file} has no values")
    return file


def _registry_file(given: object, info: ValidationInfo) -> RegistryFile:
    from handrail.stages.privacy.registry import Registry

    file = RegistryFile(_file_name(given))
    file.finds = files_of(info).decoded(file, Registry).finds()
    return file


_TEXT = WithJsonSchema({"type": "string"})
ListOption = Annotated[ListFile, PlainValidator(_list_file), _TEXT]
RegistryOption = Annotated[RegistryFile, PlainValidator(_registry_file), _TEXT]
