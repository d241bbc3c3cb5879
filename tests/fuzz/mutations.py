"""Small changes to valid samples. None edits its argument."""

from itertools import pairwise

ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 1.5, 10**30, 10**400, 1e308),
    *("", " ", "x", "0", "\ud83d", "\x00", "猎\u2028", "{", '{"a":', "[]", "data:,"),
    *([], {}, [None], [[]], [{}], [1], ["x"], {"": None}, {"type": []}, {"text": 1}, {"index": 0}),
]
ODD_BYTES = [
    *(b"\n", b"\r", b"\r\n", b"\n\n", b" ", b"\t", b"\x00", b"\xff", b"\xef\xbb\xbf", b"\xed\xa0\xbd", b"\xe2\x80\xa8"),
    *(b":", b",", b'"', b"'", b"\\", b"{", b"}", b"[", b"]", b"-", b"0", b"\\ud83d", b"NaN", b"1e999", b"null"),
]


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*path, key))


class Mutator:
    """It learns from the samples which keys there are and what they hold, so that a change lands where code looks."""

    def __init__(self, samples, odd_values=ODD_VALUES):
        self._odd = odd_values
        self._held = {}
        for path, value in places(list(samples)):
            if path and isinstance(path[-1], str):
                self._held.setdefault(path[-1], {})[repr(value)] = value
        self._keys = list(self._held)

    def __call__(self, random, value):
        for _ in range(random.choice((1, 1, 2, 3, 5))):
            path, old = random.choice(list(places(value)))
            value = replaced(value, path, self._changed(random, path, old))
        return value

    def _changed(self, random, path, old):
        roll = random.random()
        if roll < 0.6 and isinstance(old, list) and old:
            at, to = random.randrange(len(old)), random.randrange(len(old) + 1)
            rest = old[:at] + old[at + 1 :]
            return random.choice((rest, [*rest[:to], old[at], *rest[to:]], [*old[:to], old[at], *old[to:]]))
        if roll < 0.25 and isinstance(old, dict) and old:
            gone = random.choice(list(old))
            return {key: old[key] for key in old if key != gone}
        if roll < 0.7 and isinstance(old, dict):
            key = random.choice(self._keys)
            return {**old, key: self._like(random, key) if roll < 0.55 else random.choice(self._odd)}
        if roll < 0.35 and path and path[-1] in self._held:
            return self._like(random, path[-1])
        if roll > 0.92:
            return random.choice(([old], {"novel": old}))
        return random.choice(self._odd)

    def _like(self, random, key):
        return random.choice(list(self._held[key].values()))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def garbled(random, data, tokens=ODD_BYTES):
    for _ in range(random.randint(1, 3)):
        at, other = random.randint(0, len(data)), random.randint(0, len(data))
        new = random.choice((b"", random.randbytes(1), data[other : other + 20], *random.choices(tokens, k=3)))
        data = data[:at] + new + data[at + random.choice((0, 0, 1, 8)) :]
    return data


def cut(random, whole):
    ends = range(len(whole) + 1)
    chosen = ends if random.random() < 0.2 else sorted(random.choices(ends, k=random.randint(0, 8)))
    return [whole[start:end] for start, end in pairwise([0, *chosen, len(whole)]) if start < end]
