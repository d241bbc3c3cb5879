"""Reads secrets that have no label, but a known place: an option of a program, an argument, a field of a file."""

import re

from handrail.detect.patterns import any_of
from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.scalars import scalar
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import SECRETS, Kind, is_prose, kind_of

# The programs that take a password after each option.
_OPTIONS = {
    "-p": r"sshpass|(?:docker|podman|buildah|skopeo|oras|nerdctl|az|oc|cf|argocd|registry) login|mongo\w*"
    r"|twine|rabbitmqadmin|cqlsh|cypher-shell|couchbase-cli|beeline|evil-winrm|rdesktop|useradd|usermod",
    "-P": r"sqlcmd|bcp|osql|tsql|zip|unzip|ipmitool|mosquitto_[ps]ub",
    "-a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "-w": r"ldap[a-z]+|add-generic-password",
    "-k": r"openssl",
    "-N": r"ssh-keygen",
    "--body": r"gh secret set",
    "-b": r"gh secret set",
    "--value": r"secret set|SecureString|put-parameter",
    "--secret-string": r"secretsmanager",
}
_ATTACHED = r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un)?rar|sshpass"  # They take -pPASSWORD.
# The programs that take `user:password` after each option.
_USER_OPTIONS = {
    **dict.fromkeys(("-u", "--user", "--proxy-user"), r"curl|etcdctl|lftp"),
    **dict.fromkeys(("-a", "--auth"), r"https?|xh"),
    **dict.fromkeys(("--creds", "--src-creds", "--dest-creds"), r"skopeo|podman|buildah|crictl"),
    "-U": r"curl|smbclient|rpcclient",
}

_WORD = r"""(?:[^\s"'|;&-][^\s|;&]*|"[^"\n]*"|'[^'\n]*')"""
_STRING = r"""(?:"[^"\n]*"|'[^'\n]*'|[\w.]+)"""
# Each ends where a password starts.
_PLACES = [
    r"""\b(?i:identified (?:with \w+ )?by (?:password )?)""",
    r"\b(?:requirepass|masterauth|rootpw|pass(?:in|out)? pass:"
    r"|ConvertTo-SecureString(?: -String)?|vault login|slappasswd -s) ?",
    rf"\b(?:htpasswd(?: -\w+)* -\w*b\w*(?: -\w+)*(?: [./]\S+| \S+passwd\S*)?|rabbitmqctl (?:add_user|change_password)"
    rf"|wpa_passphrase|net user|mosquitto_passwd(?: -c)? -b \S+|mc alias set \S+ \S+) {_WORD} ",
    r"\b(?:[Ll]ogin|[Cc]red(?:ential)?s)[:：] ?[\w@.-]+ ?/ ?|\bxfreerdp[^\n]* /p:|\bgithub-oauth\.[\w.]+ ",
    r"\blogin \S+\s+password[ \t]+",
    r"(?:--[a-z-]*(?:password|passwd|passphrase|-pass|-secret)|-(?:store|key)pass|\bENV \w*(?:PASSWORD|PASS|SECRET)) +",
    r"(?:> AUTH|(?:(?i:acl setuser)|\buser) \w+ on >) ?",
]
# Each ends at the quote before a password.
_ARGUMENTS = (
    r"(?:(?:BasicAuth|DigestAuth|NetworkCredential|PasswordCredentials|PlainCredentials|PasswordAuthentication"
    r"|\bbasic_?[aA]uth|\.login|\.auth|\.authenticate|\.basic"
    r"|\bjwt\.(?:sign|verify|encode|decode)|\.simple_bind_s|\bauth ?= ?)\("
    rf"|\b(?:getConnection|mysqli_connect|mysql_connect|new mysqli|new PDO|PlainAuth)\({_STRING}, ?){_STRING}, ?[\"']"
)
# A password that stands before what shows it to be one. The group is the password.
_BETWEEN = [
    r"""\b(?:echo|printf)(?: -n| '%s')? ["']?\w+:([^\s"'|]+)["']? ?\| ?(?:sudo )?(?:chpasswd|base64)""",
    r"""\b(?:echo|printf)(?: -n| '%s')? ["']?([^\s"'|]+)["']? ?\| ?"""
    r"""(?:sudo -\w*S|kinit|[^\n|]*--(?:password-stdin|with-token|stdin))""",
    r"""\b[Uu]se ["'`]?([^\s"'`]*[0-9!@#$%][^\s"'`]*)["'`]? (?:as|for) (?:the|your|my) (?:\w+ )?password""",
    r""":([^\s"':]+)@(?:tcp|unix)\(""",
    r"""\b(?:sqlplus(?: -\w+)*|expdp|impdp|rman target|oracle:thin:) ?\w+/([^\s"'/]+)(?:@|\s)""",
    r""":(?:5432|5433|6432|\*):[\w*-]+:[A-Za-z][\w.-]*:(\S+)""",  # .pgpass
    r"""(\$(?:2[aby]\$\d\d|apr1|[156y]|argon2id?)\$[\w./$=,+]{20,})""",  # A hash, as in .htpasswd.
]

_IN_JSON_LIST = re.compile(r"\n,\s*\n\Z")
_BLANKS = re.compile(r"[ =]*")
_USER = re.compile(r"""["']?[^\s:%,"']*[:%,]""")
_EACH_BETWEEN = [re.compile(each) for each in _BETWEEN]
_COMMAND_START = re.compile(r"&&|\| |; ")
_COOKIE = re.compile(r"""([^\s=;,"']+)="?([^\s;"'\\]+)""")
_SESSION = re.compile(r"(?i:sess|sid$|remember|login|logged)")


def _ran(programs: str | None, command: str) -> bool:
    return bool(programs and re.search(rf"(?<!\w)(?<!\w-)(?:{programs})(?:\.exe)?(?:[\s\"']|$)", command))


def _after_option(source: Source, anchor: int, after: int) -> Found:
    text, option = source.text, source.text[anchor:after].rstrip(" =")
    after = anchor + len(option)
    option = "-u" if option.endswith("u") else option  # As in `curl -su`.
    if source.before(anchor, 1) not in " \t\n\"'":
        return Found()
    before = source.before(anchor, 1024).replace("\\\n", " ").replace("\\\r\n", " ")
    if _IN_JSON_LIST.search(before[-16:]):
        before = before[before.rfind("[") + 1 :].replace("\n", " ")
    command = _COMMAND_START.split(before.rpartition("\n")[2].rpartition(f" {option}")[2])[-1]
    is_user = _ran(_USER_OPTIONS.get(option), command)
    is_attached = option == "-p" and _ran(_ATTACHED, command)
    if not (is_user or is_attached or _ran(_OPTIONS.get(option), command)):
        return Found()
    start = source.match(_BLANKS, after).end()
    if is_user:
        user = _USER.match(text, start, source.line_end(start))
        if (
            user
            and text[start] in "\"'"
            and (closing := text.find(text[start], user.end(), source.line_end(start))) > 0
        ):
            return Found(judged(Kind.PASSWORD, text, user.end(), closing, Syntax.QUOTED))
        return Found(scalar(source, Kind.PASSWORD, user.end(), Syntax.ENVIRONMENT) if user else ())
    if start > after and not _ran(_OPTIONS.get(option), command):
        return Found()
    return Found(_word(source, start) if start > after or is_attached or option == "-P" else ())


def _word(source: Source, start: int) -> list[Span]:
    is_option = source.text[start : source.ahead(start, 1)] in ("-", "<", "|", "")
    return [] if is_option else scalar(source, Kind.PASSWORD, start, Syntax.ENVIRONMENT)


def _in_place(source: Source, anchor: int, after: int) -> Found:
    text = source.text
    if text[after - 1] in "\"'":
        return Found(scalar(source, Kind.PASSWORD, after - 1, Syntax.LOOSE, Syntax.ARGUMENT))
    if text[anchor:after].lower().startswith("identified") and text[after : source.ahead(after, 1)] not in "\"'":
        is_statement = re.search(r"(?i:(?:create|alter) user|grant) ", source.before(anchor, 120))
        return Found(_word(source, after) if is_statement else ())
    spans = _word(source, after)
    # These words turn up in sentences too, as in "use --password instead".
    is_bare_word = any(text[span.start : span.end].isalpha() and span.start == after for span in spans)
    if is_bare_word:
        rest = text[spans[0].end : source.line_end(spans[0].end)]
        is_sentence = re.match(r" [^\W\d]", rest) or is_prose(text[source.line_start(anchor) : anchor][-80:])
        return Found(() if is_sentence or text[spans[0].start : spans[0].end].isupper() else spans)
    return Found(
        [span for span in spans if not text[span.start : span.end].rstrip(".,:)").isalpha() or span.start > after]
    )


def _between(source: Source, anchor: int, after: int) -> Found:
    match = next(filter(None, (each.fullmatch(source.text, anchor, after) for each in _EACH_BETWEEN)), None)
    if match and match[1].startswith("$") and match[1] == match[0]:
        return Found([Span(*match.span(1), "SECRET")])
    return Found(judged(Kind.PASSWORD, source.text, *match.span(1), Syntax.ENVIRONMENT) if match else ())


def _cookies(source: Source, anchor: int, after: int) -> Found:
    text, spans = source.text, []
    end = source.line_end(after, 1 << 14)
    for cookie in _COOKIE.finditer(text, after - 1, end):
        if text[after : cookie.start()].count(" ") > 1 and text[cookie.start() - 2 : cookie.start()].strip() != ";":
            break
        is_named = kind_of(cookie[1]) in SECRETS or _SESSION.search(cookie[1])
        spans += judged(Kind.SECRET if is_named else Kind.KEY, text, *cookie.span(2), Syntax.QUOTED)
    return Found(spans, max((span.end for span in spans), default=0))


READERS = [
    Reader(
        rf"\B(?:{any_of(sorted({*_OPTIONS, *_USER_OPTIONS} - {'-p', '-P'}))})[ =]|\B-[pP]|\B-[fksSLv]+u ", _after_option
    ),
    Reader(any_of([*_PLACES, _ARGUMENTS]), _in_place),
    Reader(any_of(_BETWEEN), _between),
    Reader(r"""(?:\bcookie|Cookie|COOKIE)(?:(?:\\?["']|\n)? ?[:=,] ?| )(?:\\?["']|\n)?[\w.-]|\B-b ["']?\w""", _cookies),
]
