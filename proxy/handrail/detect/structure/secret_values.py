"""Whether the value under a label such as `password` is a secret, and no reference, stand-in or piece of code."""

import re

from handrail.detect.structure.randomness import SLUG, is_random
from handrail.detect.structure.syntax import DELIMITED, UNSURE, Syntax
from handrail.detect.structure.vocabulary import SECRETS, Kind, is_label, is_prose, is_stand_in, kind_of

# Text that something else replaces, or that replaces a value: templates, masks and our own placeholders.
TEMPLATE = re.compile(
    r"""\$\{[\w.{]|\{\{.*\}\}|^\{[{%]|\{(?:[a-z_][\w.\[\]'"!:()]*|[A-Z_]+|\d?)\}|%\(\w+\)s|^%[a-z]$|^%\w+%$"""
    r"|^<.*>$|^<[%?]|^\[.*\]$|^__\w+__$|^@[\w.]+@$"
    r"|\[[A-Z][A-Z0-9_]*_[0-9a-f]{8,}\]|\[REDACTED|[*•]{4}|^\*{3}|\*{3}$|\.\.\.|…"
)
_ELSEWHERE = re.compile(
    r"\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+\d?|[a-z]*(?:[A-Z][a-z]+)+|\d|env:\w+)(?:[./:-].*)?$|\$\([\w<]|`.*`$"  # Variables
    r"|(?:~|\.\.?)/[\w.]|[A-Z]:\\|/(?:[a-z.][a-z0-9_.-]*|Users|Library)(?:/|$)|[\w+]+://|arn:|urn:"  # Places
    r"|(?:env|file|vault|ref|secrets?|ssm|classpath|os\.environ|projects)[:/]"
    r"|[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|jks|pfx|py|[jt]sx?|go|html|md|conf|csv|log|png|jpg|pdf|gz)$"
)
_OTHER_THING = re.compile(
    r"""ENC[(\[]|-----BEGIN|ssh-(?:rsa|ed25519)|[\[{]\\*["']|[\^~>=<v]*\d+\.\d+(?:\.[\w.+-]+)?$|\d{4}-\d\d-\d\d[T ]"""
    r"|[\w.+-]+@[a-z0-9-]+\.(?:com|org|net|io)$|--?[a-z][a-z-]+$|#[0-9a-fA-F]{6}$|\d\*<?[a-z]+$|tag:|(?i:n?(?:var)?(?:char|binary)2?|string)\(\d+\)|=[a-z]+\d?$|<[A-Za-z]+$|\(\d+-[a-z]+$"
)
_PATTERN = re.compile(
    r"\(\?(?:[:=!]|P<|i\))|\[\^?(?:[aA]-[zZ]|0-9)|\\[dsw][+*]|\(\.[*+]|\\x[0-9a-f]{2}|^/\^|^\[.*\][+*]$|0-9a-z"
)
_FORMAT = re.compile(r"%[sd](?![\w%])")
_INVITATION = re.compile(
    r"(?i:(?<![a-z])(?:your|insert|enter|replace|example|placeholder|dummy|redacted|change[_-]?(?:me|this))(?![a-z])"
    r"|^your[a-z]+$)"
)
_FILLED_IN = re.compile(r"(?i:^your[_ -]|[_ -]here$|x{5})|EXAMPLE")

_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

_PLAIN = re.compile(r"[._-]*[^\W\d_]+(?:[._:/-]+[^\W\d_]+)*[._-]*")
_VARIABLE_LIKE = re.compile("[._]|[a-z][A-Z]|^[A-Z]{1,7}$|[A-Z]{2}[a-z]")
_SIGN = re.compile(r"[!@#$%^&*+=?~]")
_AS_PEOPLE_CHOOSE = re.compile(r"[^\W\d_]{3,}[\W_]?\d+[\W_]*|\d+[\W_]?[^\W\d_]{4,}[\W_]*|(?:[^\W\d_]+-){2,}\d{2,}")
_TECHNICAL = re.compile(
    r"(?i:(?:.*[_.-])?(?:base|b|utf|u?int|float|sha|aes|rsa|[hre]s|md|bytes|latin|argon|pbkdf|oauth|x|ed|wpa|ipv|v|pkcs)-?"
    r"(?:[1-68]|12|16|32|64|128|256|384|509|512|2048|4096|25519)(?:[_-]?[a-z]+)*|0x[0-9a-f]{1,8}[ul]*|\d+-?[a-z]{1,10})"
)

_NAME = r"[A-Za-z_$][\w$]*"
_VARIABLE = re.compile(
    rf"[&*!@:+~-]{{0,2}}(?P<name>{_NAME}(?:(?:[?!]?\.|->|::){_NAME})*)(?P<rest>[(\[<{{].*|[!?*+-]{{0,2}})"
)
_ATTRIBUTE = re.compile(r"[a-z_]\d?(?:[?!]?\.|->|::)[A-Za-z_]{2}")
_ASSIGNMENT = re.compile(r"-{0,2}[A-Za-z_-]{4,}=.")
_STATEMENT = re.compile(
    r"[A-Za-z]{3}[(`]|[)}][{;,.]|&&|\|\||[;,][a-z]{2}|::|:!|_t\*|[a-z]{2}\.[a-z]{3}|[a-z]{3}\}|\}[a-z]{3}|\*/$|\+`"
)
_NAMES_SECRET = re.compile(r"[a-z0-9](?:Key|Token|Secret|Password)(?![a-z])|(?i:_key|_token)\b")
_CODE_START = re.compile(
    r"\*\w+_\w+\(|(?:self|this|re)\.|\$\w+\[|[A-Z]+_\w+,|![01][,})]|\(\)=>|\(\([a-z]+\)|f[\"']|[a-z_]+\[[a-z_]+\("
)
_CALL = re.compile(r"(?:[A-Za-z_.]{3,}|\w+\.[a-zA-Z_]\w+)(?:\([\w'\",.=]*\)*|\[[\w'\"]*\])(?:\..*)?")
_EXPRESSION = re.compile(r"[(\[{<|&*\\/].*[)\]}>(,/]|[a-z_.]+(?:[=+*/%|&<>?:]{1,3}(?:[a-z_.()]+|\d))+")
_LONGEST_JUDGED = 200


def is_secret(kind: Kind, value: str, syntax: Syntax) -> bool:
    value = value[:_LONGEST_JUDGED]
    if len(value) < 4 or len(set(value)) < 3:
        return False
    if " " in value:
        is_long_enough = syntax not in UNSURE or (syntax is Syntax.ARGUMENT and value.count(" ") > 2)
        looks_it = kind is Kind.PASSWORD and is_long_enough and _is_passphrase(value)
    elif is_random(value) and (syntax in DELIMITED or not _is_statement(value, syntax)):
        looks_it = kind is not Kind.KEY or syntax is Syntax.ENVIRONMENT or _is_key(value)
    elif (syntax not in DELIMITED and _is_code(kind, value, syntax)) or _FORMAT.search(value):
        return False
    elif value.replace("-", "").isdigit():
        looks_it = kind is Kind.PASSWORD and (len(value) >= 6 or syntax not in UNSURE)
    elif _PLAIN.fullmatch(value):
        looks_it = syntax not in UNSURE and _is_plain_password(kind, value, syntax)
    else:
        looks_it = any(map(str.isalpha, value)) and _is_mixed_password(kind, value, syntax)
    return looks_it and not is_reference(value)


def _is_key(value: str) -> bool:
    """Whether a random value is a key even under a vague label, and no id and no name of a cipher."""
    return len(value) >= 16 and not (_UUID.search(value) or _NAMES_SECRET.search(value))


def is_reference(value: str) -> bool:
    """Whether the value says where the secret is, or where to put it, or is a thing of another kind."""
    if TEMPLATE.search(value) or _ELSEWHERE.match(value) or _OTHER_THING.match(value):
        return True
    if _PATTERN.search(value) or _FILLED_IN.search(value):
        return True
    return not any(map(str.isdigit, value)) and bool(is_stand_in(value) or is_label(value) or _INVITATION.search(value))


def _is_passphrase(value: str) -> bool:
    words = value.split(" ")
    is_message = (
        (is_prose(value) and not value[-1].isdigit())
        or value[-1] in ".:"
        or any(kind_of(word) in SECRETS for word in words)
    )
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
    return kind is Kind.PASSWORD and not names_itself and (syntax in DELIMITED or not _VARIABLE_LIKE.search(value))


def _is_mixed_password(kind: Kind, value: str, syntax: Syntax) -> bool:
    """Whether a value with digits or signs among its letters is a secret."""
    if syntax in UNSURE and _ASSIGNMENT.match(value):
        return False
    if len(value) < 24 and _TECHNICAL.fullmatch(value):
        return False
    if kind is Kind.PASSWORD and syntax not in UNSURE:
        return True
    has_digit, is_chosen = any(map(str.isdigit, value)), _AS_PEOPLE_CHOOSE.fullmatch(value)
    if value.startswith(("_", "*")) and "_" in value[2:] and kind is not Kind.PASSWORD:
        return False
    if kind is Kind.KEY and not (syntax is Syntax.ENVIRONMENT and is_chosen):
        return has_digit and len(value) >= 8 and bool(_SIGN.search(value) and (is_chosen or syntax not in UNSURE))
    is_name = SLUG.fullmatch(value) and not is_chosen and syntax is not Syntax.ENVIRONMENT
    is_long = len(value) >= (6 if kind is Kind.PASSWORD or (has_digit and _SIGN.search(value)) else 8)
    return is_long and not is_name and (has_digit or bool(_SIGN.search(value[1:-1])))


def _is_statement(value: str, syntax: Syntax) -> bool:
    """Whether a bare value that looks random is code all the same, as short names and many brackets can be."""
    if _CALL.fullmatch(value) or _CODE_START.match(value) or _NAMES_SECRET.search(value):
        return True
    return syntax is not Syntax.ENVIRONMENT and len(_STATEMENT.findall(value)) > (syntax is Syntax.SETTING) + 1


def _is_code(kind: Kind, value: str, syntax: Syntax) -> bool:
    if syntax is Syntax.ENVIRONMENT and _AS_PEOPLE_CHOOSE.fullmatch(value):
        return False
    if (is_call := bool(_CALL.fullmatch(value) or _CODE_START.match(value))) or syntax is Syntax.ENVIRONMENT:
        return is_call
    if _STATEMENT.search(value) and not _AS_PEOPLE_CHOOSE.fullmatch(value):
        return True
    variable = _VARIABLE.fullmatch(value)
    if not variable:
        return bool(_EXPRESSION.fullmatch(value))
    name, rest = variable["name"], variable["rest"]
    if rest[:1] in ("(", "[", "<", "{"):
        return syntax is Syntax.LOOSE or rest[-1] in ")]>([{,;" or rest[1] in "\"'"
    if _AS_PEOPLE_CHOOSE.fullmatch(name):
        return not (name[-2].isdigit() or rest) and kind_of(name) in SECRETS and name[0].islower()  # As `password2` is.
    if _ATTRIBUTE.search(name) or (name != value and name.isalpha() and not rest):
        return True
    return kind is not Kind.PASSWORD and not (rest or name[-1].isdigit() or "$" in name)
