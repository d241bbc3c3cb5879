"""Generated files of a project, with made-up passwords, keys, addresses and names. No value can do harm in a shell."""

import base64
import csv
import io
import json
import re
import string
from dataclasses import dataclass

import yaml

# After an operator comes a word that starts with a digit, which names no program.
_ORDINARY = [*"!#%*+-=?@^_", "$", "&"]
_AWKWARD = [*"'\"\\;|&()<>{}~ ", "`true`", "$(true)", "${X}", "$HOME", "\\n", "%s", "\\\\", "''", "é"]
_NAMES = ["Maria Okafor", "Sean O'Brien", "Renée Dubois", "Li Wei", "Anne-Marie Holt"]
_STREETS = ["12 Elm Road", "48 St John's Lane", "7 Mill Street, Flat 3"]


@dataclass
class WorkFile:
    name: str
    text: str
    cores: list  # A part of each secret that no escape changes.

    def password_in(self, text):
        """The password, as someone who knows the format takes it out of this text."""
        return _FORMATS[self.name][1](text)


def generated(random, *, is_awkward):
    """An ordinary file has passwords as generators make them. An awkward one has quotes, backslashes and code."""

    def word(length):
        return random.choice(string.digits) + "".join(random.choices(string.ascii_letters + string.digits, k=length))

    marks = random.choices(_AWKWARD if is_awkward else _ORDINARY, k=random.randint(is_awkward, 3))
    core, token, body = word(9), word(31), base64.b64encode(random.randbytes(random.randint(100, 190))).decode()
    lines = re.findall(".{1,64}", body)
    fields = {
        "password": "Zq" + core + "".join(mark + word(2) for mark in marks),
        "api_key": token,
        "email": random.choice(["ann.lee", "o'neil", "kim+work"]) + f"{random.randrange(99)}@example.org",
        "full_name": random.choice(_NAMES),
        "street_address": random.choice(_STREETS),
        "phone": f"+1 415 555 01{random.randrange(10, 99)}",
        "database_url": f"postgres://app:{word(12)}@db.internal:5432/app",
        "private_key": "\n".join([f"-----BEGIN {'PRIVATE'} KEY-----", *lines, f"-----END {'PRIVATE'} KEY-----\n"]),
    }
    chosen = ["password", *random.sample(list(fields)[1:], random.randint(1, 5))]
    random.shuffle(chosen)
    name = random.choice(list(_FORMATS))
    text = _FORMATS[name][0]({"mode": "test", **{key: fields[key] for key in chosen}, "retries": "3"})
    return WorkFile(name, text, [each for each in (core, token, lines[0], lines[1]) if each in text])


def _env(fields):
    return "".join(
        f'{key.upper()}="{text}"\n' if "\n" in text else f"{key.upper()}={text}\n" for key, text in fields.items()
    )


def _yaml(fields):
    def entry(key, text):
        if "\n" in text:
            return f"  {key}: |\n" + "".join(f"    {line}\n" for line in text.splitlines())
        return "  " + yaml.safe_dump({key: text}, allow_unicode=True, width=999)

    return "service:\n" + "".join(entry(*each) for each in fields.items())


def _csv(fields):
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows([fields, fields.values()])
    return out.getvalue()


def _sql(fields):
    quoted = {key: text.replace("'", "''") for key, text in fields.items()}
    return "".join(f"UPDATE accounts SET {key} = '{text}' WHERE id = 1;\n" for key, text in quoted.items())


def _source(line):
    return lambda fields: "".join(
        line.format(key, json.dumps(text, ensure_ascii=False)) for key, text in fields.items()
    )


def _between(pattern, decode=str):
    return lambda text: decode(re.search(pattern, text)[1])


_FORMATS = {
    "app.env": (_env, _between("PASSWORD=(.*)")),
    "app.yaml": (_yaml, _between("password: (.*)", lambda text: yaml.safe_load(text) if text[0] in "'\"" else text)),
    "app.json": (lambda fields: json.dumps(fields, indent=2) + "\n", lambda text: json.loads(text)["password"]),
    "app.csv": (_csv, lambda text: next(csv.DictReader(io.StringIO(text)))["password"]),
    "app.sql": (_sql, _between("password = '(.*)' WHERE", lambda text: text.replace("''", "'"))),
    "app.py": (_source("{} = {}\n"), _between("password = (.*)", json.loads)),
    "app.js": (_source("export const {} = {};\n"), _between("password = (.*);", json.loads)),
}
