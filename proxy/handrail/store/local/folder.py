"""The state folder, which has the local store's database and the secret of a policy that names none."""

import os
import re
import secrets
import sqlite3
import stat
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from platformdirs import user_state_path

from handrail.store.local import database

_LOCK_SECONDS = 60


class UnusableFolder(Exception):
    pass


@dataclass(frozen=True)
class StateFolder:
    database: Path
    secret: str = field(repr=False)


def location() -> Path:
    named = os.environ.get("HANDRAIL_STATE_DIR")
    return Path(os.path.abspath(os.path.expanduser(named))) if named else user_state_path("handrail", appauthor=False)


def open_folder(folder: Path) -> StateFolder:
    """Opens the state folder, and sets it up if it is new. Raises UnusableFolder."""
    remedy = "Set HANDRAIL_STATE_DIR to a folder of Handrail's own that it can write"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _make_private(folder)
        with FileLock(folder / "lock", _LOCK_SECONDS, mode=0o600):
            return _set_up(folder)
    except FileExistsError:
        cause = "it is not a folder"
    except OSError as error:
        cause = error.strerror or str(error)
    except (sqlite3.Error, database.Damaged) as error:
        cause = str(error) if isinstance(error, database.Damaged) else f"its database cannot be opened ({error})"
        if isinstance(error, database.Damaged) or database.is_damage(error):
            remedy = "Restore the folder, or remove it to start with no counts, sessions or approvals"
    raise UnusableFolder(f"the state folder {folder} cannot be used: {cause}. {remedy}")


def _set_up(folder: Path) -> StateFolder:
    file, secret_file, unfinished = folder / "store.sqlite", folder / "secret", folder / "secret.new"
    # The secret is put in place last, so either file without the other means that something was lost.
    if not secret_file.exists() and (unfinished.exists() or not file.exists()):
        unfinished.touch(0o600)
        with unfinished.open("w") as new:
            new.write(secrets.token_hex(32))
            new.flush()
            os.fsync(new.fileno())
        for each in folder.glob(f"{file.name}*"):
            each.unlink()
        database.create(file)
        unfinished.rename(secret_file)
    secret = secret_file.read_bytes().strip() if secret_file.exists() else b""
    if not re.fullmatch(rb"[0-9a-f]{64}", secret):
        raise database.Damaged("its secret is missing or damaged")
    database.check(file)
    for each in (file, secret_file):
        _make_private(each)
    return StateFolder(file, secret.decode())


def _make_private(path: Path) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & stat.S_ISVTX:  # Such as /tmp, which root could otherwise take away from everyone.
        raise PermissionError("all users share it")
    if mode & 0o077:
        path.chmod(mode & 0o700)
