"""A real PostgreSQL server on loopback."""

import glob
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

import psutil
import psycopg


class PostgreSQL:
    def __init__(self, port):
        initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
        if not initdb:
            raise RuntimeError("PostgreSQL is not installed. To install it: sh tests/install-postgresql.sh")
        self.port, self._programs = port, os.path.dirname(os.path.realpath(initdb))
        self._folder = tempfile.mkdtemp(prefix="handrail-postgresql-")
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth", "trust", "--no-sync", "--username", "handrail", "--encoding", "UTF8", "data")
        self.start()

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def dump(self, url):
        """The database as plain SQL."""
        command = [os.path.join(self._programs, "pg_dump"), "--inserts", "--no-owner", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\", "SET ")))

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", settings, "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def hung(self):
        with open(f"{self._folder}/data/postmaster.pid") as file:
            server = psutil.Process(int(file.readline()))
        server.send_signal(signal.SIGSTOP)
        processes = server.children()
        for each in processes:
            each.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for each in (*processes, server):
                each.send_signal(signal.SIGCONT)

    def close(self):
        if os.path.exists(f"{self._folder}/data/postmaster.pid"):
            self.stop()
        shutil.rmtree(self._folder)

    def _url(self, name):
        return f"postgresql://handrail:not-checked@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [os.path.join(self._programs, program), *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
