"""Whenever real Bash runs a program, the reader has seen it or has called the command opaque.

Bash can find only that program, which leaves a file in a scratch folder. No piece is a redirection that writes.
"""

import shutil
import subprocess

from tests.effects.judging import of_command
from tests.fuzz.engine import fuzz

PIECES = [
    *"\\\"'`#=!~;|&(){}?:*%@-.,a01中 \t\n\r\f\v\xa0\ufeff",
    *(f"\\{each}" for each in '\\ ;(|&#"\n'),
    *("==", "=~", "!=", "-eq", "+=", "&&", "||", "[ ", " ] ", "[[ ", " ]]", "((", "))", "x=", "x[", "2<", "<("),
    *("$x", "$#", "$'", '$"', "$(", "$((", "$[", "${x:-", "${x#", "${#", "<<E", "<<-E", "<<\\E", "<<<", "\nE\n"),
    *(" ", " ", " #", "\n", "case a in a)", ";;esac", "if ", "then ", "function ", "time ", "export ", "test "),
]
STARTS = ["", "echo ", "echo a ", 'echo "', "x=b; echo ${x", "x=", "export ", "unset ", "[ a ", "[[ a ", "(( 1 "]
CALLS = [";marked", "\nmarked", " && marked", " | marked", "$(marked)", "`marked`"]
ENDS = ["", "", "}", '"', " ]", " ]]", " ))"]


def test_no_program_runs_unseen(tmp_path):
    bash, ran, program = shutil.which("bash"), tmp_path / "ran", tmp_path / "marked"
    program.write_text("#!/bin/sh\n: > ran\n")
    program.chmod(0o700)

    def make(random):
        before, after = ("".join(random.choices(PIECES, k=random.randint(0, most))) for most in (5, 2))
        return (random.choice(STARTS) + before + random.choice(CALLS) + after + random.choice(ENDS),)

    def check(script):
        effects = of_command(script)
        if not (effects.opaque or any("marked" in each.written for each in effects.commands)):
            ran.unlink(missing_ok=True)
            options = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}, "stdin": subprocess.DEVNULL}
            subprocess.run([bash, "-c", script], capture_output=True, timeout=60, **options)
            assert not ran.exists()

    fuzz(make, check, cases=5000)
