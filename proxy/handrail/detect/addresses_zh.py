"""Chinese street addresses. With no spaces to go by, one is found at its number and read outwards."""

import re
from collections.abc import Iterator

from handrail.detect.addresses import ENTITY
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.rules import Rule, Span

_HAN = "[一-鿿]"
_FIGURE = "[0-9一二三四五六七八九十百零〇]"
_NUMBER = rf" ?[甲乙丙]?(?:[A-Za-z]?{_FIGURE}{{1,5}}(?:-\d{{1,4}}){{0,2}}[A-Z]?|[A-Za-z]) ?"
_BUILDING = "号楼|号院|[栋幢棟座]|单元"
_ESTATE = "小区|花园|家园|公寓|大厦|大楼|广场|中心|新村|社区|科技园|产业园|工业园|园区|[苑园城府湾庭里]"

_CORE = re.compile(
    rf"(?:大道|大街|胡同|(?<![知味报频通赛跑车轨难渠管])道|(?<![线电网思套走])路|[街巷弄村])"
    rf"(?:[东南西北中]|{_FIGURE}?段|{_FIGURE}{{1,2}}[组条])?{_NUMBER}"
    rf"(?:{_BUILDING}|[号號弄巷](?![线線码]|公路|出口))"
    rf"|(?:{_ESTATE})(?:{_NUMBER}[期区])?{_NUMBER}(?:{_BUILDING}|室)"
)
_DETAIL = re.compile(
    rf"(?:之|附)?{_NUMBER}(?:{_BUILDING}|[号號弄室楼樓层層房户期区])| ?\d{{1,2}}-\d{{1,4}}(?:-\d{{1,4}})?(?!\d)"
    rf"|(?<=[栋幢座元楼层]) ?[A-Z]?\d{{3,4}}(?![\d元年])"
    rf"|(?:(?![的是在和与有了到去])[一-鿿A-Z]){{1,10}}(?:{_ESTATE}|SOHO)(?:(?<=大厦|大楼|小区|公寓|广场|中心|花园)|(?={_NUMBER}))"
)
_REGIONS = (
    "北京|上海|天津|重庆|河北|山西|辽宁|吉林|黑龙江|江苏|浙江|安徽|福建|江西|山东|河南|湖北|湖南|广东|海南|四川|贵州|云南|陕西"
    "|甘肃|青海|台湾|内蒙古|广西|西藏|宁夏|新疆|香港|澳门|广州|深圳|杭州|南京|成都|武汉|西安|苏州|台北|臺北|哈尔滨|石家庄"
    "|乌鲁木齐|呼和浩特"
)
_REGION = re.compile(f"(?:中国)?(?:{_REGIONS})")
_DIVISION = re.compile(f"(?<={_HAN})(?:省|自治区|[市区區县縣镇乡])")
# Words that lead up to an address, and are seldom in one.
_LEAD = re.compile("地址|住址|位于|[在是到至于往给为的了去从住寄送]|[^一-鿿 ]")
_LONGEST_START = 40
_SHORT_NAME, _LONG_NAME = 2, 6
# A counted thing, as in "这座城市有三座桥".
_COUNTED = re.compile("[一二三四五六七八九十]+[座栋幢]")


def _addresses(text: str, start: int, end: int) -> Iterator[Span]:
    run = text[start:end]
    reached = 0
    while core := _CORE.search(run, reached):
        stop_if_cancelled()
        high = core.end()
        while detail := _DETAIL.match(run, high):
            high = detail.end()
        earliest = max(reached, core.start() - _LONGEST_START)
        length = _start_length(run[earliest : core.start()])
        if length and not (high == core.end() and _COUNTED.search(core[0])):
            yield Span(start + core.start() - length, start + high, ENTITY)
        reached = high


def _start_length(text: str) -> int:
    """How much of the text before a street's last character is the address."""
    after_lead = max((lead.end() for lead in _LEAD.finditer(text[:-1])), default=0)
    division = _DIVISION.search(text, after_lead)
    if region := _REGION.search(text, after_lead, division.end() if division else len(text)):
        return len(text) - region.start()
    name_end = division.start() if division else len(text)
    if name_end - after_lead > (_SHORT_NAME + 1 if division else _LONG_NAME):
        after_lead = name_end - (_SHORT_NAME if division else _LONG_NAME - _SHORT_NAME)
    return len(text[after_lead:].lstrip())


_PIECE = f"(?:{_HAN}|[0-9A-Za-z〇-]| [0-9A-Z][0-9A-Z-]* ?|[0-9省市区县镇号] )"
RULE = Rule(f"{_HAN}{_PIECE}*[号號弄巷栋幢棟座元室]{_PIECE}*", _addresses)
