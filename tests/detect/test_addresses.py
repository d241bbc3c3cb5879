import random

import pytest

from handrail.detect.entities import all_entities, rules_for
from handrail.detect.scanner import Scanner
from tests.detect.support import check_marked, streamed

ADDRESSES = Scanner(rules_for(["STREET_ADDRESS"], {}))


def test_it_can_be_named():
    assert "STREET_ADDRESS" in all_entities()


@pytest.mark.parametrize(
    "marked",
    [
        "I live at ‹22B Elm Street, London NW1 6XE, United Kingdom›. Please come.",
        "Ann Lee\n‹123 N Main St Apt 4B\nSt. Louis, MO 63101-1234›\nPhone: none",
        "Ann Lee, ‹350 Fifth Avenue, 34th Floor, New York, NY 10118, USA› and ‹10 Mill St›. He left.",
        "To ‹1700 Maple Ave. NW, Washington, D.C. 20500› today",
        "‹456 Elm St #12 Austin TX 78701› 415-555-2671",
        "‹12 Oak Road›\nThanks for that",
        "‹12 Oak Road, Leeds›\n‹14 Ash Road, York›",
        "‹One Harbor Way, Redmond, WA 98052›",
        "‹Flat 7\nWillow Dam\nLeeds\nW4 1QR›",
        "‹P.O. Box 123, Anchorage, AK 99501›; ‹PSC 1234, Box 5678\nAPO AE 09012›",
        "‹12 rue de la Paix, 75002 Paris, France›; ‹Hauptstraße 5, 10115 Berlin›; ‹Via Roma 12›",
        "She lives at ‹Kalda 80, Tartu› now, on ‹the corner of 5 Oak Street and Mill Lane›",
        "my address is ‹123 main street, springfield, il 62704› ok",
        '{"billingAddress": "‹9 Larkspur›", "name": "Ann"}',
        "我家在‹北京市海淀区中关村大街27号院3号楼2单元501室›，他住‹上海市浦东新区世纪大道100弄5号1203室›。",
        "收货人张三‹广东省深圳市南山区科技园南路88号A座12层›电话",
        "送到‹阳光花园3栋2单元501›，或者‹浙江省 杭州市 西湖区 文三路 138 号›",
        "In 2019 Supreme Court ruled. Buy 3 Hard Drive units. On 5 May Dr Smith came. One Way Street.",
        "We walked 2 miles down the road. It is a multicast address. See RFC 2373. Windows 10 Pro, Office 365",
        "乘坐地铁人民路2号线，这座城市有三座桥，知道5号选手吗",
    ],
)
def test_whole_addresses_and_nothing_else(marked):
    check_marked(marked, "STREET_ADDRESS", ADDRESSES)


def test_a_stream_gets_the_same_addresses():
    pieces = [
        "12 ",
        "Oak ",
        "Road",
        "main street",
        ", ",
        "\n",
        " ",
        ". ",
        "Apt 4",
        "Leeds",
        "IL 62704",
        "address: ",
        "and ",
    ]
    pieces += ["the corner of ", "Via Roma ", "de ", "x", ":", "北京市", "建国路", "88号", "在", "3栋", "-", "%20", "("]
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=9))
        assert streamed(text, ADDRESSES) == streamed([text], ADDRESSES), text


def test_prose_is_not_held_back():
    text = "On Monday we sold 12 boxes to the shop down the road, and then we all went home to rest for a while."
    held = [end - ADDRESSES.scan(text[:end], final=False).settled for end in range(len(text))]
    assert max(held) <= 30
