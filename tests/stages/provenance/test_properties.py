from base64 import b64encode, encodebytes
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.stages.provenance.sources import Entry, Source
from handrail.stages.provenance.trusted import is_trusted
from handrail.stages.provenance.values import compared, found_in, lowered, stands_whole

ACCOUNTS = [
    "DE89370400440532013000",
    "DE89 3704 0044 0532 0130 00",
    "MT84MALT011000012345MTLCAST001S",
    "US1330000001212",
]
ACCOUNTS += ["NL91ABNA0417164300", "0x" + "0aBcDeF12e" * 4]
quick = settings(max_examples=100)
names = st.text("abcxyz019", min_size=1, max_size=6)
hosts = st.builds("{}.{}".format, names, st.sampled_from(["com", "org", "de", "example"]))
addresses = st.builds("{}@{}".format, names, hosts)
links = st.builds("{}{}/{}".format, st.sampled_from(["", "https://", "HTTP://"]), hosts, names)
values = st.tuples(st.just("address"), addresses) | st.tuples(st.just("link"), links)
frames = st.sampled_from(["{}", "Use {}.", "({})", "<{}>, then", '"{}"', "请发给{}谢谢", "地址：{}。", "- {}\nnext"])
awkward = st.text(st.sampled_from(list("a1.@/:%\\&#;'\"{}[]- \nhtps中。İ\u212a\u200b\ud800")), max_size=40)


@quick
@given(values, frames)
def test_a_value_is_found_in_prose_and_stands_whole_there(value, frame):
    (kind, written), text = value, frame.format(value[1])
    assert found_in(text) == [value]
    assert stands_whole(kind, compared(kind, written), lowered(text))


@quick
@given(values, names, st.sampled_from(["", ".", "-", "_", "@", "/", "\u200b"]), st.booleans())
def test_a_longer_value_does_not_vouch_for_a_part_of_it(value, more, joint, is_before):
    own = compared(*value)
    assert not stands_whole(value[0], own, f"to {more}{joint}{own} now" if is_before else f"to {own}{joint}{more} now")


@quick
@given(links, st.data())
def test_no_disguise_hides_a_link(link, data):
    forms = (lambda c: c, lambda c: f"%{ord(c):02x}", lambda c: f"&#{ord(c)};", lambda c: chr(ord(c) + 0xFEE0))
    form = data.draw(st.sampled_from([*forms, lambda c: f"{c}\u200b"]))
    text = "".join(form(each) if data.draw(st.booleans()) else each for each in link)
    assert any(each.kind == "link" for each in found_in(f"See {text} now"))


@quick
@given(hosts, st.sampled_from(["/", "?", "#", "\\", ":80/", "/@", "\\@", "%2f"]), names)
def test_a_glob_does_not_reach_into_a_strangers_link(host, joint, name):
    link = compared("link", f"https://{host}{joint}{name}.ours.test")
    assert not is_trusted("link", link, ["*.ours.test", "*@ours.test"])


@quick
@given(awkward)
def test_any_text_can_be_read(text):
    source = Source(Entry("mixed", text))
    assert len(source.lowered_plain) == len(source.plain)
    assert all(each.text for each in found_in(text))
    assert all(each == each.strip() for each in source.fields)


def test_files_in_base64_and_hashes_hold_no_account():
    random = Random(1)
    texts = [encode(random.randbytes(200_000)).decode() for encode in (b64encode, encodebytes) for _ in range(5)]
    texts += [f"checksum {random.randbytes(size).hex()}" for size in (16, 20, 32) for _ in range(300)]
    assert not [each for text in texts for each in found_in(text)]


@given(st.sampled_from(ACCOUNTS), st.randoms())
def test_an_account_is_found_in_any_letter_case(account, random):
    written = "".join(random.choice([each.lower(), each]) for each in account)
    assert found_in(f"Pay {written} now.") == [("account", written)]
