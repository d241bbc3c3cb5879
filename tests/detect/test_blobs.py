"""Files in base64, in which labels and prefixes turn up by chance."""

import json
from base64 import b64encode, encodebytes, urlsafe_b64encode
from functools import partial
from random import Random

import pytest

from tests.detect.support import KEY, check_marked, found, streamed

NOISE = b64encode(Random(1).randbytes(600)).decode()
PATH = f"/tenants/{KEY}/apps/{KEY[::-1]}"


def with_margin(margin, data):
    return "".join(margin.format(at) + line for at, line in enumerate(encodebytes(data).decode().splitlines(True)))


ENCODINGS = {
    "plain": lambda data: b64encode(data).decode(),
    "data URL": lambda data: f"![a](data:image/png;base64,{b64encode(data).decode()})",
    "in JSON": lambda data: json.dumps({"type": "image", "data": b64encode(data).decode()}),
    "wrapped": lambda data: encodebytes(data).decode(),
    "mail": lambda data: encodebytes(data).decode().replace("\n", "\r\n"),
    **{
        name: partial(with_margin, margin)
        for name, margin in {"YAML": "    ", "numbered": "{:6}\t", "diff": "-", "grep": "a.txt:{}:"}.items()
    },
    "for URLs": lambda data: urlsafe_b64encode(data).decode(),
    "hex": bytes.hex,
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_nothing_is_found_in_random_bytes(encoding):
    random = Random(encoding)
    assert not [each for _ in range(8) for each in found(ENCODINGS[encoding](random.randbytes(400_000)))]


@pytest.mark.parametrize("chance", [f"+AIza{KEY}abc/", "+De89370400440532013000/", "Ph9444743X"])
def test_a_value_inside_base64_is_chance(chance):
    text = f"See {NOISE[:200]}{chance}{NOISE[200:].replace('/', 'a').replace('+', 'b')} now."
    assert (found(text), streamed(text)) == ([], text)


@pytest.mark.parametrize("start", range(0, 60, 7))
def test_so_is_a_label_anywhere_in_a_line_of_it(start):
    letters = NOISE.replace("/", "a").replace("+", "b")
    lines = [letters[at : at + 64] for at in range(0, 320, 64)]
    lines[2] = f"{lines[2][:start]}Pwd2{lines[2][start + 4 :]}"
    text = "\n".join(lines)
    assert (found(text), streamed(text)) == ([], text)


@pytest.mark.parametrize(
    "marked",
    [
        f"{NOISE}\npassword=«v»",
        f"{NOISE[:64]}\n{NOISE[64:128]}\nDB_PASSWORD=«v»",
        f"sig={NOISE}&token=«k»",
        f"https://x.example/{NOISE[:80]}/‹sk-{KEY}›",
        f"‹sk-proj-{KEY * 3}›\n‹sk-proj-{KEY[::-1] * 3}›",
        f"api_key = ‹{NOISE}›",
        "/mnt/Data/Projects/AcmeCorp/k8s/Prod/EU/V2/Secrets/AWS/RDS/PgSQL/db_password=«v»",
        "db_3f9a1c07-51d1-4e22-9c33-4d44a555b666_3f9a1c07-51d1-4e22-9c33-4d44a555b666_password=«v»",
        f"{PATH}/db/password=«v»",
        f"{PATH}/keys/‹AIza{KEY}abc›",
        f"CERT={NOISE[:100]}\nAzureAdB2C__DownstreamApis__GraphApi__Credentials__0__ClientSecret=«k»",
        f"{NOISE[:100]}密码：«v»",
        f"{NOISE[:100]}Pwd4xk密码：«v»",
        f"/d/{KEY}/{KEY[:20]}Pwd4{KEY[20:]}/token=«k»",
    ],
    ids=range(14),
)
def test_a_secret_beside_base64_or_after_a_long_name_is_found(marked):
    check_marked(marked, "SECRET")


@pytest.mark.parametrize(
    ("entity", "value"),
    [("PHONE_NUMBER", "13800138000"), ("CREDIT_CARD", "4111111111111111"), ("IBAN_CODE", "DE89370400440532013000")],
)
def test_a_number_after_random_ids_is_found(entity, value):
    check_marked(f"GET {PATH}/‹{value}›", entity)
