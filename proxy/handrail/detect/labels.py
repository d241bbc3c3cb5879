"""What the words around a number say that it is. A JSON key counts as words, in snake or camel case."""

import re
from enum import Enum, auto

from handrail.detect.patterns import any_of


class Label(Enum):
    NONE = auto()
    CARD = auto()
    SSN = auto()
    PHONE = auto()
    MAYBE_PHONE = auto()  # "Home:" or "Desk:", which stand before other things than phone numbers too.
    PERSON_ID = auto()  # A phone number or an SSN may serve as one.
    IMPERSONAL = auto()  # An order, a time, a size: nobody's own number.


_PHONE_WORDS = (
    "phone phones telephone telephones cellphone mobilephone phonenumber phoneno mobile mobiles mobileno cell tel "
    "tels telno ph mob fax faxes telefax whatsapp viber msisdn landline hotline helpline pager voicemail telefon "
    "telefono teléfono telefone téléphone telefoon tél tlf móvil celular"
)
_IMPERSONAL_WORDS = (
    "id ids uid uuid guid pid sid tid oid order orders invoice tracking trace span request req txn tx transaction "
    "job run runs build commit status snowflake seq sequence serial sku part isbn ean upc gtin imei barcode ticket "
    "ref reference version hash checksum crc nonce seed cursor offset inode size bytes length len count total sum "
    "amount price balance quota limit max min timestamp ts time epoch created updated expires duration elapsed "
    "channel guild tweet event session ms us ns millis micros nanos nano traceid spanid orderid requestid"
)
_WORDS = {
    word: label
    for label, words in {
        Label.CARD: "card cards creditcard debitcard bankcard mastercard cardnumber cardno visa amex maestro unionpay "
        "jcb diners rupay cc ccn pan",
        Label.SSN: "ssn ssns ss itin",
        Label.PHONE: _PHONE_WORDS,
        Label.MAYBE_PHONE: "home work office desk direct contact contacts daytime evening caller callback sms t m p f",
        Label.PERSON_ID: "user users customer member login",
        Label.IMPERSONAL: _IMPERSONAL_WORDS,
    }.items()
    for word in words.split()
}
_CHINESE = re.compile(
    "(?:(?P<CARD>卡)|(?P<SSN>社会安全|社会保障|社保)"
    "|(?P<PHONE>电话|電話|手机|手機|座机|固话|传真|傳真|致电|来电|回电|拨打|请打|热线|专线|总机|联系方式|我的号码)"
    "|(?P<IMPERSONAL>订单|单号|流水|编号|序列|交易|时间戳|金额|总额|合计|总计|共计))(?:号码?|號碼?|列表|分别|[是为有]|[换改][成为]了?)*\\Z"
)
_OWNERS = frozenset({"my", "his", "her", "our", "their", "your"})
_PRONOUNS = frozenset({"me", "us", "him", "her", "them"})
_CALLING = frozenset({"call", "dial", "text", "reach", "ring", "contact"})
_PEOPLE = frozenset({"user", "customer", "member", "login", "account", "contact", "tax", "taxpayer", "employee"})
_NUMBER_WORDS = frozenset({"number", "numbers", "num", "no", "nr", "nbr"})
# "Order number is 7" names the number, while "order at 7" and "order, 7" do not.
_NAMING_WORDS = _NUMBER_WORDS | {"is", "are", "was", "list", "号", "是", "为"}
_JOINING_WORDS = frozenset({"at", "on", "or", "and", "s", "e", "x", "ext", "value", "或", "或者", "和"})
_LINKS = _NAMING_WORDS | _JOINING_WORDS | {r"\n", r"\r", r"\t"}  # What may stand between a label and its number.

# The lookahead only skips digits and spaces twice as quickly.
_WORD = re.compile(r"(?=[\\A-Za-zß-ÿ一-鿿])(?:\\[nrt]|[A-Z]?[a-zß-ÿ]+|[A-Z]+(?:s\b|(?![a-z]))|[一-鿿]+)")
_LETTER = re.compile(r"[A-Za-zß-ÿ一-鿿]")
_NAMING_GAP = re.compile(r"""(?:\n ?:\s*(?:\[\s*)?)?(?:[\w :=#/>："'\[\]()-]|(?<=[Nn]o)\.|(?<=\d)\n?,\s*)*""")
_LISTED = re.compile(r"\D*(?:\d\d?\D+)??(?:\d[\d ().x-]{5,24}\d[^\d:=\]}]{1,24}(?:\d[.)] )?)*")
_NO_LABEL = Label.NONE, ""
_LONGEST_GAP = 24
_NEARBY = 32

_CARD_TOPIC = re.compile(r"(?<![a-z])(?:card|credit|debit|visa|amex|maestro|mastercard|cvv|charge\b)|卡|银联")
_SSN_TOPIC = re.compile(r"(?<![a-z])(?:ssn|social[ _]?security)|社会安全")
_PHONE_TOPIC = re.compile(
    r"(?:\b(?:(?:tele|cell)?phon(?:e[ds]?|ing)|call(?:s|ed|ing)?|dial(?:l?ed|l?ing)?|ring|rang|fax(?:ed)?|mobile|sms"
    r"|whatsapp|voicemail|hotline|text(?:s|ed|ing)?|reach(?:ed|able)?|contact(?:ed)?)\b"
    r"|\b(?:messages?|answer(?:s|ing)?|available|talk|speak)\b(?=[a-z ]* (?:at|on|to) ))[a-z ,'’()-]{0,40}:? \(?\Z"
    r"|(?:电话|手机|联系|联络|致电|拨|打给|打|号码|短信)[一-鿿]{0,8}[ :：，]{0,2}\Z"
)

_AFTER_WORDS = {
    Label.PHONE: "phone|telephone|mobile|cell|fax|tel|whatsapp|landline|电话|手机|座机|传真",
    Label.MAYBE_PHONE: "office|home|work|desk|direct|number|号码",
    Label.CARD: "card|visa|amex|maestro|mastercard|卡",
    Label.SSN: "ssn|social security",
}
_OWNED = "is (?:my|his|her|our|their|your) (?:(?:new|old|credit|debit) )?|是[我他她]们?的(?:新|银行|信用)?"
# A label after a number. It must be part of the candidate, for a stream to wait for it.
AFTER = rf"(?i:(?: - |[ -])?\(?(?:{_OWNED})?(?:{any_of(_AFTER_WORDS.values())}))"
_AFTER = re.compile(
    rf"(?P<link>(?: - |[ -])?\(?(?:{_OWNED})?)"
    f"(?:{'|'.join(f'(?P<{label.name}>{words})' for label, words in _AFTER_WORDS.items())})\\Z",
    re.IGNORECASE,
)
_LONGEST_AFTER = 40


def has_words(context: str) -> bool:
    return _LETTER.search(context) is not None


def label_before(context: str) -> tuple[Label, str]:
    """The label that `context` ends in, and what stands between it and the number, such as others of a list."""
    words = _WORD.findall(context[-_NEARBY:])
    if len(words) < 3 or words[-1].lower() in _LINKS:  # The first may be cut off, and a label may be two words.
        words = _WORD.findall(context)
    links: list[str] = []
    while words and words[-1].lower() in _LINKS:
        links.append(words.pop())
    if not words:
        return _NO_LABEL
    label = _label_of(words[-1], words[-2].lower() if len(words) > 1 else "", [link.lower() for link in links])
    if label is Label.NONE:
        return _NO_LABEL
    stop = len(context)
    for link in links:
        stop = context.rindex(link, 0, stop)
    gap = context[context.rindex(words[-1], 0, stop) + len(words[-1]) :]
    if label in (Label.IMPERSONAL, Label.PERSON_ID):
        holds = bool(_NAMING_GAP.fullmatch(gap)) and all(link.lower() in _NAMING_WORDS for link in links)
    elif words[-1].lower() in ("call", "dial"):
        holds = gap.startswith(" ")
    else:
        holds = label is not Label.MAYBE_PHONE or ":" in gap or bool(links)
    is_near = len(gap) <= _LONGEST_GAP or len(" ".join(gap.split())) <= _LONGEST_GAP or any(map(str.isdigit, gap))
    return (label, gap) if holds and is_near and _LISTED.fullmatch(gap) else _NO_LABEL


def _label_of(written: str, previous: str, links: list[str]) -> Label:
    word = written.lower()
    if word >= "一":
        chinese = _CHINESE.search(word)
        return Label[chinese.lastgroup] if chinese and chinese.lastgroup else Label.NONE
    if word in ("call", "dial") or (word in _PRONOUNS and previous in _CALLING) or (previous, word) == ("whats", "app"):
        return Label.PHONE
    if (word in _OWNERS or (word in ("new", "old") and previous in _OWNERS)) and _NUMBER_WORDS.intersection(links):
        return Label.PHONE
    if (previous, word) == ("social", "security") or (word == "social" and previous in _OWNERS):
        return Label.SSN
    if word in ("id", "ids") and previous in _PEOPLE:
        return Label.PERSON_ID
    if (len(word) == 1 and written.islower()) or (previous, word) == ("i", "phone"):
        return Label.NONE
    return _WORDS.get(word, Label.NONE)


def label_after(text: str, start: int, end: int) -> tuple[Label, int]:
    """The label that a candidate ends in, and where its number ends."""
    found = None if text[end - 1].isdigit() else _AFTER.search(text, max(start, end - _LONGEST_AFTER), end)
    if not (found and found.lastgroup):
        return Label.NONE, end
    label, following = Label[found.lastgroup], text[end : end + 1]
    if len(found["link"].strip()) > 1:  # "… is my number" leaves no doubt.
        is_label = not (following.isascii() and following.isalpha())
        label = Label.PHONE if label is Label.MAYBE_PHONE else label
    else:  # "2500000 mobile users" is a count, and in "1234567 Fax: …" the label is the next number's.
        is_label = not (following.isalnum() or following in (":", "：", "=", "_", "/", "-"))
        is_label &= following != " " or found["link"] != " "
    return label if is_label else Label.NONE, found.start()


def mentions(label: Label, context: str) -> bool:
    """Whether the text before a number is about cards, about SSNs, or about calling somebody."""
    topic = {Label.CARD: _CARD_TOPIC, Label.SSN: _SSN_TOPIC, Label.PHONE: _PHONE_TOPIC}[label]
    return topic.search(context.lower()) is not None
