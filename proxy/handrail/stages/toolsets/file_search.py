import asyncio
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from handrail.api import (
    Call,
    Duration,
    Folder,
    NonEmptyText,
    NotInstalled,
    OfferedTool,
    OutputSize,
    Result,
    Size,
    ToolCall,
    Toolset,
    ToolSpec,
    folder_of,
)
from handrail.stages.toolsets.file_masking import FileMasking
from handrail.stages.toolsets.file_patterns import PathTest, path_matcher
from handrail.stages.toolsets.file_queries import MAX_PATTERN, OUTPUT_MODES, FileQuery
from handrail.stages.toolsets.folder import SearchError
from handrail.stages.toolsets.output import as_result

_THREADS = ThreadPoolExecutor(4, "file-search")  # Not the default pool, in which long texts are masked.
_PATH = {"type": "string", "description": "A folder or file to look in. Default: everywhere."}
_GLOB = ToolSpec(
    "glob_search",
    "Lists the files whose paths match a glob, the newest first.",
    {
        "type": "object",
        "properties": {"pattern": {"type": "string", "description": "Such as **/*.md."}, "path": _PATH},
        "required": ["pattern"],
    },
)
_GREP = ToolSpec(
    "grep_search",
    "Searches the lines of text files for a regular expression.",
    {
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": r"For RE2: no lookaround or backreferences. \w is ASCII."},
            "path": _PATH,
            "include": {"type": "string", "description": "A glob of the files to read, such as *.{md,txt}."},
            "output_mode": {"type": "string", "enum": list(OUTPUT_MODES), "description": "content gives the lines."},
        },
        "required": ["pattern"],
    },
)


def _apart_from_the_policy(folder: str, info: ValidationInfo) -> str:
    if Path(folder_of(info)).resolve().is_relative_to(Path(folder).resolve()):
        raise ValueError("holds the policy, whose keys the model could then read; name a folder that does not")
    return folder


def _glob(glob: str) -> str:
    path_matcher(glob, at_any_depth=True)
    return glob


class FileSearch(Toolset, use="file_search"):
    """Gives the model `glob_search` and `grep_search`, which read one folder."""

    acts = False

    folder: Annotated[Folder, AfterValidator(_apart_from_the_policy)]
    """What can be searched, from the policy's folder. Symbolic links in it are not followed."""
    exclude: list[Annotated[NonEmptyText, AfterValidator(_glob)]] = [".*"]
    """Globs of the files and folders that are left out."""
    max_file_size: Size = 10 << 20
    """A larger file is not read."""
    max_output: OutputSize = 32 << 10
    """The most of a result that the model gets."""
    timeout: Duration = 10
    """For each search."""

    @cached_property
    def exclusions(self) -> list[PathTest]:
        return [path_matcher(glob, at_any_depth=True, any_case=True) for glob in self.exclude]

    def prepare(self) -> None:
        if os.open not in os.supports_dir_fd:
            raise NotInstalled("a system that can open a file from its folder's descriptor, such as Linux or macOS")

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        hints = {"readOnlyHint": True}
        return [OfferedTool(self.name, "handrail", spec, hints) for spec in (_GLOB, _GREP)]

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        args, masking = dict(tool.args), FileMasking(tool.call)
        query = FileQuery(self.folder, self._is_excluded, int(self.max_file_size), int(self.max_output), masking)
        search = query.paths if offer.spec.name == _GLOB.name else query.text
        try:
            async with asyncio.timeout(self.timeout):
                for name in ("pattern", "include"):
                    if isinstance(source := args.get(name), str) and len(source) <= MAX_PATTERN:
                        args[name] = await masking.pattern(source)
                ran = await asyncio.wrap_future(_THREADS.submit(copy_context().run, search, args))
        except SearchError as error:
            return Result(str(error), failed=True, ran=True)
        except TimeoutError:
            return Result(f"The search took over {self.timeout:g} s. Give a narrower 'path'.", failed=True, ran=True)
        finally:
            query.stop.set()
        result = await as_result(tool.call, ran)
        return result._replace(text=await masking.restored(result.text))

    def _is_excluded(self, names: Sequence[str]) -> bool:
        return any(matches(names) for matches in self.exclusions)
