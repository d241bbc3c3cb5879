import json
import random
from urllib.parse import quote, quote_plus

import phonenumbers
import pytest

from handrail.detect.entities import DEFAULT_ENTITIES, rules_for
from handrail.detect.scanner import Scanner
from tests.detect.support import check_marked, found, streamed


@pytest.mark.parametrize(
    "marked",
    [
        "phones: ‹467 3395›, ‹9472 7916› or ‹450-0840›",
        json.dumps({"phones": [f"‹41555526{n}›" for n in range(70, 80)], "ids": [4155552699]}, ensure_ascii=False),
        '{"homeTel": "‹5550123›", "phone_2": "‹5550124›", "contact_no": "‹9876543210›", "id": 4155552672}',
        "‹416 60 039› office\n‹3660170548›-Fax\n‹5550123› (mobile), and ‹5550124› is my new number",
        "Desk: ‹5403926876›",
        "Nobody is answering at ‹71-33-52-22›. Call me tomorrow at ‹555-0199›. My number's ‹5550198›",
        "‹030/1234567›, ‹+49 30/123456-78›, ‹0044 20 7946 0958›, ‹(11) 91234-5678›",
        "‹8 (912) 345-67-89›, ‹+1.4155552671›",
        "‹415-555-2671 ext. 204› or ‹(415) 555-2672, extension 12›",
        "‹010-62345678转801›，‹(021)6234 5678分机12›，‹400-8208820›，‹0755—81234567›，联系人张三 ‹62345678›",
        '{"user_id": ‹13800138000›, "run_id": 13900139000}',
        "We reached 2500000 mobile users. The call lasted 1234567 ms. We contacted 1200-1500 people.",
        '{"device": "mobile", "at": 1735142400}',
        "Boston, MA 02111-1307; 01 02 03 04 05; microphone 1234567; 0x01b21dd213814000 is my number",
        "2026-12-25 21:06:04,143 6844 7389 I started",
    ],
)
def test_phones(marked):
    check_marked(marked, "PHONE_NUMBER")


@pytest.mark.parametrize(
    "marked",
    [
        "‹4111 - 1111 - 1111 - 1111›, ‹4111  1111  1111  1111›, ‹4111_1111_1111_1111›",
        "card ‹6759 8410 3431› 12/29",
        "order 4111111111111111, paid with ‹5555555555554444›",
        '{"traceId": "4111111111111111", "cardId": "‹5555555555554444›"}',
        "took 1105 ms at 1735142400, got 4397437547196684640",
    ],
)
def test_cards(marked):
    check_marked(marked, "CREDIT_CARD")


@pytest.mark.parametrize(
    "marked",
    [
        '{"socialSecurityNumber": "‹536904399›", "tax_id": "‹536-90-4398›"}',
        "‹536904399› is my SSN",
        "‹536.90.4399›, but not 900-12-3456 or part number 536-90-4398",
    ],
)
def test_ssns(marked):
    check_marked(marked, "US_SSN")


def card(rng, prefix, length):
    body = prefix + "".join(rng.choices("0123456789", k=length - len(prefix) - 1))
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(body)))
    return f"{body}{-total % 10}"


def iban(country, account):
    check = 98 - int("".join(str(int(char, 36)) for char in f"{account}{country}00")) % 97
    return f"{country}{check:02}{account}"


def in_fours(value):
    return " ".join(value[place : place + 4] for place in range(0, len(value), 4))


NETWORKS = {
    "4": (13, 16, 19),
    "51": (16,),
    "2221": (16,),
    "2200": (16, 19),
    "37": (15,),
    "36": (14,),
    "3528": (16, 19),
    "6011": (16, 19),
    "62": range(16, 20),
    "81": (16,),
    "508": (16,),
    "6759": range(12, 20),
    "5018": (12, 13),
}


def test_every_network_and_length_is_found_without_a_label():
    rng = random.Random(1)
    for prefix, lengths in NETWORKS.items():
        for number in [card(rng, prefix, length) for length in lengths for _ in range(5)]:
            for value in (number, in_fours(number)):
                assert found(f"Please use {value} today") == [("CREDIT_CARD", value)]


@pytest.mark.parametrize(
    "code",
    [
        iban("RU", "04452522540817810538091310419"),
        iban("PK", "SCBLA0000011234567B2"),
        iban("PT", "000201231234567890154"),
    ],
)
def test_ibans_of_countries_that_presidio_lacks_or_has_wrong(code):
    for value in (code, in_fours(code), in_fours(code).lower(), f"{code[:8]} {code[8:14]} {code[14:]}"):
        assert found(f"to {value} today") == [("IBAN_CODE", value)]


def test_a_hash_is_no_iban():
    assert found(iban("DE", "3704A04405320130F0").lower()) == []


@pytest.mark.parametrize(
    "region",
    ["US", "GB", "DE", "FR", "ES", "IT", "NL", "BR", "IN", "JP", "CN", "RU", "AU", "MX", "KR", "ZA", "SG", "HK"],
)
def test_each_countrys_numbers(region):
    for kind in (phonenumbers.PhoneNumberType.FIXED_LINE, phonenumbers.PhoneNumberType.MOBILE):
        number = phonenumbers.example_number_for_type(region, kind)
        e164, international, national = (phonenumbers.format_number(number, form) for form in range(3))
        check_marked(
            f"Use ‹{e164}› or ‹{international}›. You can reach Dana on ‹{national}› after six.", "PHONE_NUMBER"
        )


VALUES = {
    "ann@x.org": "EMAIL_ADDRESS",
    "+1 (415) 555-2671": "PHONE_NUMBER",
    "4111 1111 1111 1111": "CREDIT_CARD",
    "GB82 WEST 1234 5698 7654 32": "IBAN_CODE",
    "536-90-4399": "US_SSN",
    "11010519491231002X": "CN_RESIDENT_ID",
    "sk-" + "aB3" * 8: "SECRET",
}
SPELLINGS = [
    quote,
    quote_plus,
    lambda value: quote(quote(value)),
    lambda value: "".join(f"%{byte:02x}" for byte in value.encode()),
    lambda value: "".join("\u3000" if char == " " else chr(ord(char) + 0xFEE0) for char in value),
    *(invisible.join for invisible in "\u2063\u202c\ufe0f\U000e0020"),
]


@pytest.mark.parametrize("value", VALUES)
def test_a_value_is_found_however_it_is_spelled(value):
    for spell in SPELLINGS:
        check_marked(f"见https://a.io/?v=‹{spell(value)}›&n=1", VALUES[value])


def test_encoded_words_are_context_and_encoded_values_can_be_allowed():
    check_marked(f"?q={quote('电话')}‹4673395›", "PHONE_NUMBER")
    check_marked("?q=write+to+‹ann%40x.org›", "EMAIL_ADDRESS")
    assert found("ann%40x.org", Scanner(rules_for(DEFAULT_ENTITIES, {}), exempt=["ann@x.org"])) == []


def test_ids_times_and_amounts_in_logs_are_left_alone():
    rng = random.Random(2)
    for _ in range(300):
        now = rng.randrange(16 * 10**17, 18 * 10**17)
        fields = {"ts": now // 10**9, "createdAt": now // 10**6, "time_ns": now, "id": rng.randrange(2**63)}
        fields |= {"orderId": rng.randrange(10 ** rng.choice([11, 12, 16])), "trace_id": rng.randbytes(16).hex()}
        fields |= {"lat": rng.uniform(-90, 90), "amount": rng.randrange(10**9) / 100, "bytes": rng.randrange(10**11)}
        assert found(json.dumps(fields)) == found(" ".join(f"{key}={value}" for key, value in fields.items())) == []


def test_labels_and_escapes_mean_the_same_in_a_stream():
    pieces = [
        *VALUES,
        "phones: ",
        "467 3395",
        " office",
        " is my number",
        "-Fax",
        "%20",
        "%4",
        "0",
        "+",
        "?q=",
        "order ",
    ]
    pieces += [", ", "\n", " ", "/", " ext. ", "电话", "card ", "13800138000", "4155552671, " * 5, "(", ")", "a"]
    rng = random.Random(3)
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=7))
        assert streamed(text) == streamed([text]), text
