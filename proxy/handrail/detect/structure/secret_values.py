"""Whether the value under a label such as `password` is a secret, and no reference, stand-in or piece of code."""

import re

from handrail.detect.structure.syntax import DELIMITED, UNSURE, Syntax
from handrail.detect.structure.vocabulary import SECRETS, Kind, is_label, is_prose, is_stand_in, kind_of

# Text that something else replaces, or that replaces a value: templates, masks and our own placeholders.
TEMPLATE = re.compile(
    r"""\$\{[\w.{]|\{\{.*\}\}|^\{[{%]|\{(?:[a-z_][\w.\[\]'"!:()]*|[A-Z_]+|\d?)\}|%\(\w+\)s|^%[a-z]$|^%\w+%$"""
    r"|^<.*>$|^<[%?]|^\[.*\]$|^__\w+__$|^@[\w.]+@$"
    r"|\[[A-Z][A-Z0-9_]*_[0-9a-f]{8,}\]|\[REDACTED|[*•]{3}|\.\.\.|…"
)
_ELSEWHERE = re.compile(
    r"\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+\d?|[a-z]*(?:[A-Z][a-z]+)+|\d|env:\w+)(?:[./:-].*)?$|\$\([\w<]|`.*`$"  # Variables
    r"|(?:~|\.\.?)/[\w.]|[A-Z]:\\|/(?:[a-z.][a-z0-9_.-]*|Users|Library)(?:/|$)|[\w+]+://|arn:|urn:"  # Places
    r"|(?:env|file|vault|ref|secrets?|ssm|classpath|os\.environ|projects)[:/]"
    r"|[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|jks|pfx|py|[jt]sx?|go|html|md|conf|csv|log|png|jpg|pdf|gz)$"
)
_OTHER_THING = re.compile(
    r"""ENC[(\[]|-----BEGIN|ssh-(?:rsa|ed25519)|[\[{]\\*["']|[\^~>=<v]*\d+\.\d+(?:\.[\w.+-]+)?$|\d{4}-\d\d-\d\d"""
    r"|[\w.+-]+@[a-z0-9-]+\.(?:com|org|net|io)$|--?[a-z][a-z-]+$|#[0-9a-fA-F]{6}$"
)
_PATTERN = re.compile(r"\(\?(?:[:=!]|P<|i\))|\[\^?(?:[aA]-[zZ]|0-9)|\\[dsw][+*]|\(\.[*+]|\\x[0-9a-f]{2}|%[sd](?![\w%])")
_INVITATION = re.compile(
    r"(?i:(?<![a-z])(?:your|insert|enter|replace|example|placeholder|dummy|redacted|change[_-]?(?:me|this))(?![a-z])"
    r"|^your[a-z]+$)"
)
_FILLED_IN = re.compile(r"(?i:^your[_ -]|[_ -]here$|x{5})|EXAMPLE")

# A key changes between letters and digits, or between cases, more often than a name in code does.
_CHANGE = re.compile(r"[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])|[a-z](?=[A-Z]{2})|[A-Z][a-z](?=[A-Z])")
_KEY = re.compile(r"[!-~]{12,}")
_SYLLABLES = re.compile(r"[A-Z][a-z]{3,}|[a-z]{4,}|(?<![^_.])[A-Za-z]{3,}\d{0,3}(?![^_.])")
_ONE_CASE = re.compile(r"[a-z]{20,}|[A-Z]{20,}")
_NO_LANGUAGE = re.compile("[b-df-hj-np-tv-xz]{6}|[jqxz][b-df-hj-np-tv-xz]{2}.*[jqz][^aeiouy]", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

_PLAIN = re.compile(r"[._-]*[^\W\d_]+(?:[._:/-]+[^\W\d_]+)*[._-]*")
_SIGN = re.compile(r"[!@#$%^&*+=?~]")
_SLUG_WORD = r"(?:(?:[A-Za-z][a-z]*|[A-Z]+)\d{0,3}|\d+)"
_SLUG = re.compile(rf"{_SLUG_WORD}(?:[._:/-]+{_SLUG_WORD})+")
_AS_PEOPLE_CHOOSE = re.compile(r"[^\W\d_]{3,}[\W_]?\d+[\W_]*|\d+[\W_]?[^\W\d_]{4,}[\W_]*|(?:[^\W\d_]+-){2,}\d{2,}")
_TECHNICAL = re.compile(
    r"(?i:(?:.*[^a-z])?(?:base|b|utf|u?int|float|sha|aes|rsa|[hre]s|md|bytes|latin|argon|pbkdf|oauth|x|ed|wpa|ipv|v|pkcs)-?"
    r"(?:[1-68]|12|16|32|64|128|256|384|509|512|2048|4096|25519)(?:[_-]?[a-z]+)*|0x[0-9a-f]{1,8}[ul]*|\d+-?[a-z]{1,10})"
)

_NAME = r"[A-Za-z_$][\w$]*"
_VARIABLE = re.compile(
    rf"[&*!@:+~-]{{0,2}}(?P<name>{_NAME}(?:(?:[?!]?\.|->|::){_NAME})*)(?P<rest>[(\[<{{].*|[!?*+-]{{0,2}})"
)
_ATTRIBUTE = re.compile(r"[a-z_]\d?(?:[?!]?\.|->|::)[A-Za-z_]{2}")
_ASSIGNMENT = re.compile(r"-{0,2}[A-Za-z_-]{4,}=.")
_STATEMENT = re.compile(r"[A-Za-z]{3}[(`]|[)}][{;,.]|&&|\|\||[;,][a-z]{2}|::|:!|\w/\d|_t\*|[a-z]\.[a-z]{3}")
_CALL = re.compile(r"[A-Za-z_.]{3,}(?:\([\w'\",.=]*\)*|\[[\w'\"]*\])(?:\..*)?")
_EXPRESSION = re.compile(r"[(\[{<|&*\\/].*[)\]}>(,/]|[a-z_.]+(?:[=+*/%|&<>?:]{1,3}(?:[a-z_.()]+|\d))+")
_LONGEST_JUDGED = 200


def is_secret(kind: Kind, value: str, syntax: Syntax) -> bool:
    value = value[:_LONGEST_JUDGED]
    if len(value) < 4 or len(set(value)) < 3:
        return False
    if " " in value:
        looks_it = kind is Kind.PASSWORD and syntax not in UNSURE and _is_passphrase(value)
    elif (syntax not in DELIMITED and _is_code(kind, value, syntax)) or (syntax in UNSURE and _ASSIGNMENT.match(value)):
        return False
    elif is_random(value):
        looks_it = kind is not Kind.KEY or (
            len(value) >= 16 and (syntax is Syntax.ENVIRONMENT or not _UUID.search(value))
        )
    elif value.isdigit():
        looks_it = kind is Kind.PASSWORD and (len(value) >= 6 or syntax not in UNSURE)
    elif _PLAIN.fullmatch(value):
        looks_it = syntax not in UNSURE and _is_plain_password(kind, value, syntax)
    else:
        looks_it = any(map(str.isalpha, value)) and _is_mixed_password(kind, value, syntax)
    return looks_it and not is_reference(value)


def is_random(value: str) -> bool:
    if _ONE_CASE.fullmatch(value):
        return bool(_NO_LANGUAGE.search(value))
    if not _KEY.fullmatch(value) or len(_CHANGE.findall(value)) < 4 or _SLUG.fullmatch(value):
        return False
    return (value.islower() and value.isalnum()) or not _is_made_of_words(value)


def _is_made_of_words(value: str) -> bool:
    return sum(map(len, _SYLLABLES.findall(value))) >= 0.6 * len(value)


def is_reference(value: str) -> bool:
    """Whether the value says where the secret is, or where to put it, or is a thing of another kind."""
    if TEMPLATE.search(value) or _ELSEWHERE.match(value) or _OTHER_THING.match(value):
        return True
    if _PATTERN.search(value) or _FILLED_IN.search(value):
        return True
    return not any(map(str.isdigit, value)) and bool(is_stand_in(value) or is_label(value) or _INVITATION.search(value))


def _is_passphrase(value: str) -> bool:
    words = value.split(" ")
    is_message = is_prose(value) or value[-1] in ".:" or any(kind_of(word) in SECRETS for word in words)
    is_odd = value.islower() if value.replace(" ", "").isalpha() else any(map(str.isdigit, value))
    return all(words) and is_odd and not is_message and (len(words) > 2 or len(value) >= 12) and "(" not in value


def _is_plain_password(kind: Kind, value: str, syntax: Syntax) -> bool:
    """Whether a value of letters alone is a secret, and no name, type or message."""
    if not (value.isascii() or value.islower()):
        return False
    if syntax is Syntax.ENVIRONMENT:
        is_variable = value.isupper() and "_" in value
        return not is_variable and (kind is Kind.PASSWORD or (kind is Kind.SECRET and len(value) >= 10))
    words = re.split(r"[._:/-]|(?<=[a-z])(?=[A-Z])", value)[:8]
    names_itself = len(words) > 1 and any(kind_of(word) in SECRETS for word in words)
    return kind is Kind.PASSWORD and not names_itself and (syntax in DELIMITED or not re.search("[._A-Z]", value[1:]))


def _is_mixed_password(kind: Kind, value: str, syntax: Syntax) -> bool:
    """Whether a value with digits or signs among its letters is a secret."""
    if (len(value) < 24 and _TECHNICAL.fullmatch(value)) or (kind is not Kind.PASSWORD and value.startswith("__")):
        return False
    if kind is Kind.PASSWORD and syntax not in UNSURE:
        return True
    has_digit, is_chosen = any(map(str.isdigit, value)), _AS_PEOPLE_CHOOSE.fullmatch(value)
    if kind is Kind.KEY and not (syntax is Syntax.ENVIRONMENT and is_chosen):
        return has_digit and len(value) >= 8 and bool(_SIGN.search(value) and (is_chosen or syntax not in UNSURE))
    is_name = _SLUG.fullmatch(value) and not is_chosen and syntax is not Syntax.ENVIRONMENT
    is_long = len(value) >= (6 if kind is Kind.PASSWORD else 8)
    return is_long and not is_name and (has_digit or bool(_SIGN.search(value[1:-1])))


def _is_code(kind: Kind, value: str, syntax: Syntax) -> bool:
    if syntax is Syntax.ENVIRONMENT:
        return bool(_CALL.fullmatch(value))
    if _STATEMENT.search(value) and (_is_made_of_words(value) or len(_STATEMENT.findall(value)) > 1):
        return True
    variable = _VARIABLE.fullmatch(value)
    if not variable:
        return bool(_EXPRESSION.fullmatch(value))
    name, rest = variable["name"], variable["rest"]
    if rest[:1] in ("(", "[", "<", "{"):
        is_open = syntax is Syntax.LOOSE and not is_random(value)
        return is_open or rest[-1] in ")]>([{,;" or rest[1] in "\"'"
    if is_random(name):
        return False
    if _AS_PEOPLE_CHOOSE.fullmatch(name):
        return not name[-2].isdigit() and not rest and kind_of(name) in SECRETS  # As `password2` is.
    if (kind is not Kind.PASSWORD or syntax is Syntax.LOOSE) and _is_made_of_words(name) and not name[-2:].isdigit():
        return not rest or kind is not Kind.PASSWORD
    return bool(_ATTRIBUTE.search(name)) or (name != value and name.isalpha() and not rest)
