"""Starts a POSIX shell in a sandbox, as its first process. Nothing here ever runs one outside it."""

import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

WORKSPACE = "/workspace"

_NOBODY = 65534
_USER = 1000
_SHARED_MEMORY = 64 << 20
_PROBE_TIMEOUT = 120  # Docker may have to pull the image.
_FIRST_PROCESS = ("sh", "-c", "command -v bash >/dev/null && exec bash --noprofile --norc || exec sh")
_ENVIRONMENT = {"HOME": WORKSPACE, "LANG": "C.UTF-8", "TERM": "dumb"}
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust")
_NETWORK_SETTINGS = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
_ACCOUNTS = {"/etc/passwd": f"agent:x:{_USER}:{_USER}::{WORKSPACE}:/bin/sh\n", "/etc/group": f"agent:x:{_USER}:\n"}
_HOSTS = {"/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n", "/etc/nsswitch.conf": "hosts: files\n"}


class NoSandbox(Exception):
    pass


@dataclass(frozen=True)
class Sandbox:
    kind: Literal["bubblewrap", "docker"]
    image: str
    network: bool
    memory: int
    processes: int
    disk: int
    private: tuple[str, ...]  # The proxy's own folders.

    def start(self, channel: socket.socket) -> "SandboxProcess":
        """Starts a shell with `channel` as its input and output. Raises NoSandbox."""
        name = "bwrap" if self.kind == "bubblewrap" else "docker"
        program = shutil.which(name)
        if not program:
            raise NoSandbox(f"'{name}' is not on PATH")
        streams: dict[str, Any] = {"stdin": channel, "stdout": channel, "stderr": channel, "start_new_session": True}
        try:
            return self._start_bubblewrap(program, streams) if name == "bwrap" else self._start_docker(program, streams)
        except OSError as error:
            raise NoSandbox(f"'{program}' could not be run: {error.strerror}") from None

    @property
    def limits(self) -> str:
        """Commands that set the limits which the sandbox itself does not."""
        if self.kind == "docker":
            return "true"
        processes = f"{{ ulimit -u {self.processes} 2>/dev/null || ulimit -p {self.processes}; }}"
        return f"ulimit -c 0 && ulimit -d {self.memory >> 10} && {processes}"

    def probe(self) -> None:
        """Raises NoSandbox unless a shell starts in it."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                started = self.start(theirs)
            try:
                ours.settimeout(_PROBE_TIMEOUT)
                with suppress(ConnectionError):  # It has exited already, and its output says why.
                    ours.sendall(f"{self.limits} && echo started; exit\n".encode())
                output = b"".join(_until_closed(ours)).decode(errors="replace").strip()
            except OSError as error:
                output = str(error)
            finally:
                started.stop()
        if "started" not in output.splitlines():
            raise NoSandbox(" ".join(output.split())[-500:] or "it exited without a word")

    def _start_bubblewrap(self, program: str, streams: dict[str, Any]) -> "SandboxProcess":
        texts = _ACCOUNTS if self.network else _ACCOUNTS | _HOSTS
        own_files = {path: _pipe_with(text) for path, text in texts.items()}
        command = [
            *(program, "--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
            *("--as-pid-1", "--cap-drop", "ALL", "--uid", str(_USER), "--gid", str(_USER), "--hostname", "sandbox"),
            *(["--share-net"] if self.network else []),
            *_system_mounts(_SETTINGS + _NETWORK_SETTINGS if self.network else _SETTINGS, self.private),
            *(part for path, file in own_files.items() for part in ("--ro-bind-data", str(file), path)),
            *("--proc", "/proc", "--dev", "/dev", "--size", str(_SHARED_MEMORY), "--tmpfs", "/dev/shm"),
            *(part for path in ("/tmp", WORKSPACE) for part in ("--size", str(self.disk), "--tmpfs", path)),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE, *_FIRST_PROCESS),
        ]
        # A sandbox that root starts is root to the kernel, which would then ignore its limit on processes.
        user: dict[str, Any] = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        env = {**_ENVIRONMENT, "PATH": "/usr/local/bin:/usr/bin:/bin", "USER": "agent"}
        try:
            process = subprocess.Popen(command, env=env, cwd="/", pass_fds=[*own_files.values()], **streams, **user)
            return SandboxProcess(process)
        finally:
            for file in own_files.values():
                os.close(file)

    def _start_docker(self, program: str, streams: dict[str, Any]) -> "SandboxProcess":
        name = f"handrail-shell-{secrets.token_hex(8)}"
        writable = f"rw,exec,nosuid,nodev,mode=1777,size={self.disk}"
        command = [
            *(program, "run", "--rm", "--interactive", "--init=false", "--entrypoint=", "--name", name),
            *("--read-only", "--user", f"{_NOBODY}:{_NOBODY}", "--network", "bridge" if self.network else "none"),
            *("--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--log-driver", "none"),
            *("--memory", str(self.memory), "--memory-swap", str(self.memory), "--pids-limit", str(self.processes)),
            *("--tmpfs", f"/tmp:{writable}", "--tmpfs", f"{WORKSPACE}:{writable}", "--workdir", WORKSPACE),
            *(part for key, value in _ENVIRONMENT.items() for part in ("--env", f"{key}={value}")),
            *(self.image, *_FIRST_PROCESS),
        ]
        # Killing the client does not stop its container.
        return SandboxProcess(subprocess.Popen(command, **streams), [program, "rm", "--force", name])


@dataclass(frozen=True)
class SandboxProcess:
    process: subprocess.Popen[bytes]
    cleanup_command: Sequence[str] = ()

    def stop(self) -> None:
        """Kills the sandbox, and blocks until it is gone."""
        self.process.kill()
        self.process.wait()
        if self.cleanup_command:
            quiet = subprocess.DEVNULL
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(self.cleanup_command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=30)


def _system_mounts(settings: Sequence[str], private: Sequence[str]) -> Iterator[str]:
    for path in _SYSTEM:
        yield from ("--symlink", os.readlink(path), path) if os.path.islink(path) else ("--ro-bind-try", path, path)
    for path in settings:
        yield from ("--ro-bind-try", path, path)
    # Images often keep an application, and so its policy, in /usr/src or /usr/local/etc.
    folders = {Path(each).resolve() for each in private if os.path.isdir(each)}
    exposed = {folder for folder in folders if Path("/usr") in folder.parents}
    for folder in sorted(folder for folder in exposed if exposed.isdisjoint(folder.parents)):
        yield from ("--tmpfs", str(folder), "--remount-ro", str(folder))


def _pipe_with(text: str) -> int:
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        pipe.write(text)
    return reading


def _until_closed(channel: socket.socket) -> Iterator[bytes]:
    with suppress(ConnectionResetError):  # It exited before it read its input.
        while data := channel.recv(4096):
            yield data
