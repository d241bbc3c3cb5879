"""All of a Redis as JSON, which every version of Redis can load and a person can compare."""

import base64
import time

_TTL = 3600


def dump(client):
    keys = {}
    for key in sorted(client.scan_iter()):
        match client.type(key):
            case b"hash":
                keys[key.decode()] = {field.decode(): _text(value) for field, value in client.hgetall(key).items()}
            case b"list":
                keys[key.decode()] = list(map(_text, client.lrange(key, 0, -1)))
            case _:
                keys[key.decode()] = _text(client.get(key))
    return {"taken_at": time.time(), "keys": keys}


def load(client, snapshot):
    age = round((time.time() - snapshot["taken_at"]) * 1000)
    steps = client.pipeline()
    for key, value in snapshot["keys"].items():
        if kind_of(key) == "quota":  # It goes by Redis' own clock, which a test cannot set back.
            value = {slice: _later(charge, age) for slice, charge in value.items()}
        if isinstance(value, dict):
            steps.hset(key, mapping={field: _bytes(each) for field, each in value.items()})
        elif isinstance(value, list):
            steps.rpush(key, *map(_bytes, value))
        else:
            steps.set(key, _bytes(value))
        steps.expire(key, _TTL)
    steps.execute()


def kind_of(key):
    tag, _, rest = key.partition("{")[2].partition("}")
    return (rest.removeprefix(":") or tag).partition(":")[0]


def _later(charge, millis):
    when, _, sums = charge.partition(" ")
    return f"{int(when) + millis} {sums}"


def _text(value):
    is_plain = value.isascii() and value.decode().isprintable()
    return value.decode() if is_plain else f"base64:{base64.b64encode(value).decode()}"


def _bytes(text):
    return base64.b64decode(text.removeprefix("base64:")) if text.startswith("base64:") else text.encode()
