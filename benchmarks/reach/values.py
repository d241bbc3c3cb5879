"""Made-up passwords and keys, and values of a given shape."""

import re
from base64 import b64encode
from random import Random
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits
from urllib.parse import quote

from faker.providers.lorem.en_US import Provider as English

ALNUM = ascii_letters + digits
ALPHABETS = {
    "digit": digits,
    "nonzero": digits[1:],
    "hex": digits + "abcdef",
    "lower": ascii_lowercase,
    "upper": ascii_uppercase,
    "letter": ascii_letters,
    "lowernum": ascii_lowercase + digits,
    "uppernum": ascii_uppercase + digits,
    "alnum": ALNUM,
    "base32": ascii_uppercase + "234567",
    "bech32": "".join(each for each in ascii_uppercase + digits if each not in "1BIO"),
    "base64": ALNUM + "+/",
    "url64": ALNUM + "-_",
}
UUID = "{hex:8}-{hex:4}-4{hex:3}-a{hex:3}-{hex:12}"
PLAIN_KEYS = ("{hex:32}", "{hex:40}", "{hex:64}", "{alnum:20-48}", "{lowernum:24-32}", "{url64:43}", UUID)
KEYS = (*PLAIN_KEYS, "{base64:40}", "{base64:43}=", "{base32:32}")
WORDS = [word.lower() for word in English.word_list if len(word) > 4]


def shaped(shape: str, random: Random) -> str:
    """Fills in `{hex:32}`, `{digit:10-13}`, `{one|other}` and `{uuid}`."""

    def run(part: re.Match[str]) -> str:
        length = random.randint(int(part[2]), int(part[3] or part[2]))
        return "".join(random.choices(ALPHABETS[part[1]], k=length))

    shape = re.sub(r"\{([^{}]*\|[^{}]*)\}", lambda part: random.choice(part[1].split("|")), shape)
    return re.sub(r"\{(\w+):(\d+)(?:-(\d+))?\}", run, shape.replace("{uuid}", UUID))


def password(random: Random) -> str:
    """One that needs no quotes."""
    word, other = random.sample(WORDS, 2)
    sign = random.choice("!!@#%*_-.+")
    shapes = (
        word.title() + "{digit:2-4}{!|!|#|*|@|%}",
        word.title() + sign + "20{digit:2}",
        word + "{digit:2-4}",
        word.title() + other.title() + "{digit:1-2}",
        word.title().translate(str.maketrans("aeos", "@305")) + "{digit:1}!",
        f"{word}-{other}-{{digit:2}}",
        "{letter:2}{alnum:3-6}" + sign + "{digit:1}{alnum:3-8}",
        "{letter:1}{digit:1}{alnum:10-18}",
    )
    return shaped(random.choice(shapes), random)


def quoted_password(random: Random) -> str:
    """One that may hold spaces, or signs that mean something outside quotes."""
    kind = random.random()
    if kind < 0.1:
        return " ".join(random.sample(WORDS, 3)) + shaped(" {digit:2}", random)
    if kind < 0.4:
        return "".join(shaped("{alnum:2-4}", random) + random.choice("$&;()^?=,:/~<[]") for _ in range(4))
    return password(random)


def secret(slot: str, random: Random) -> str:
    """The value for a slot of the frames in secrets/."""
    match slot:
        case "password":
            return password(random)
        case "quoted":
            return quoted_password(random)
        case "urlencoded":
            return quote(password(random), safe="!*")
        case "key":
            return shaped(random.choice(KEYS), random)
        case "urlkey":
            return shaped(random.choice(PLAIN_KEYS), random)
        case "base64":
            return b64encode(password(random).encode()).decode()
        case "basic":
            return b64encode(f"{random.choice(WORDS)}:{password(random)}".encode()).decode()
    raise ValueError(f"A frame has the unknown slot «{slot}».")
