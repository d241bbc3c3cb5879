import pytest

from tests.detect.support import DEFAULTS, found, streamed

NOISE = "aB3dE5gH7jK9mN1pQ2rS4tU6vW8xY0zA"  # Keys are put together here, so that no scanner takes them for real.


VALUES = {
    "EMAIL_ADDRESS": [
        *("ann@x.org", "a.b+tag@mail.example.co.uk", "13800138000@qq.com", "josé@münchen.de", "mary.o'neil@x.ie"),
        *(
            "ａｎｎ＠ｘ．ｏｒｇ",
            "an\u200bn@x.org",
            "ann%40x.org",
            "ANN@X.ORG",
            "kai@acme.internal",
            "k" * 80 + "@x.org",
        ),
    ],
    "PHONE_NUMBER": [
        *("13800138000", "138 0013 8000", "+86 138-0013-8000", "+8613800138000", "010-62345678", "(0755) 8123 4567"),
        *("(415) 555-2671", "415-555-2671", "415.555.2671", "+1 415 555 2671", "+14155552671", "415-555-2671 x12"),
        *("+44 20 7946 0958", "+46 (0)8 928 571 38", "020 7946 0958", "１３８００１３８０００"),
    ],
    "CREDIT_CARD": [
        *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "2223003122003222", "3782 822463 10005"),
        *("6011111111111117", "6205500000000000004", "6205 5000 0000 0000 004", "４１１１１１１１１１１１１１１１"),
    ],
    "IBAN_CODE": ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "NO9386011117947", "gb82west12345698765432"],
    "US_SSN": ["536-90-4399", "536 90 4399"],
    "CN_RESIDENT_ID": ["11010519491231002X", "11010519491231002x", "110105 19491231 002X", "110101199003074477"],
    "SECRET": [
        *(
            f"{prefix}{NOISE}abcd"
            for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "hf_", "sk_live_", "glpat-")
        ),
        *(
            f"{prefix}{NOISE * 2}"
            for prefix in ("nvapi-", "hvs.", "lin_api_", "ATATT3", "ABSK", "ya29.c.", "dckr_pat_")
        ),
        *(f"{prefix}{'0f3a' * 8}" for prefix in ("shpat_", "dapi", "SK", "key-")),
        *(
            f"123456789:AA{NOISE}b",
            f"MTA{NOISE[:23]}.{NOISE[:6]}.{NOISE}",
            f"abc8Q~{NOISE}",
            f"glpat-{NOISE}.01.0a1b2c3d4",
        ),
        *("AKIA" + "IOSFODNN7EXAMPLE", f"AIza{NOISE}abc", f"xoxb-12345-{NOISE}", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}"),
        f"-----BEGIN RSA PRIVATE KEY-----\n{NOISE * 2}\n{NOISE[:9]}\n-----END RSA PRIVATE KEY-----",
    ],
}
FRAMES = [
    "{}",
    "Use {}.",
    "请发给{}谢谢",
    "🎉🎉 {}, ok",
    "x='{}'",
    '"to:\\n{}\\n" + y',
    "({})",
    "a,{},b",
    "q=hi%20{}&b",
    "**{}**",
]


@pytest.mark.parametrize(("entity", "value"), [(entity, value) for entity in VALUES for value in VALUES[entity]])
def test_a_value_is_found_exactly_whatever_surrounds_it(entity, value):
    for frame in FRAMES:
        assert found(frame.format(value)) == [(entity, line) for line in value.split("\n")], frame


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("请发给ann@x.org或打13800138000谢谢", ["ann@x.org", "13800138000"]),
        ("http://localhost:8080?email=ann@x.org https://app.io:8443#bo@x.org", ["ann@x.org", "bo@x.org"]),
        ("访问http://localhost:8080，联系ann@x.org（工作） https://a.com:443,bo@x.org", ["ann@x.org", "bo@x.org"]),
        ("卡号4111111111111111cvv123", ["4111111111111111"]),
        ("4111111111111111-123, 4111-1111-1111-1111-123", ["4111111111111111", "4111-1111-1111-1111"]),
        ("13800138000-13900139000", ["13800138000", "13900139000"]),
        ("微信vx13800138000 张三13900139000wx同号 138.0013.8000", ["13800138000", "13900139000", "138.0013.8000"]),
        ("ID11010519491231002X (415)5552671", ["11010519491231002X", "(415)5552671"]),
        ("mysql://root:$ecretP4ss@db.corp.com/x", ["$ecretP4ss"]),
        (f"AccountKey={NOISE * 2}==;a", [f"{NOISE * 2}=="]),
        (f'api_key = "{NOISE}", Authorization: Bearer {NOISE[::-1]}', [NOISE, NOISE[::-1]]),
        ("_ann@x.org_ bo@x.org.Call", ["ann@x.org", "bo@x.org"]),
        ("ann@x.org.Thanks", ["ann@x.org"]),
        ("13800138000 13900139000", ["13800138000", "13900139000"]),
        ("4111 1111 1111 1111 12/29", ["4111 1111 1111 1111"]),
        ("2026-12-25 4111111111111111", ["4111111111111111"]),
        ("2026-12-25 123456789@qq.com", ["123456789@qq.com"]),
        ("DE89 3704 0044 0532 0130 00 TODAY", ["DE89 3704 0044 0532 0130 00"]),
        ("My SSN is 123-45-6789", ["123-45-6789"]),
        ('{"ssn": "536904399", "mobile": 4155552671, "id": 4155552672}', ["536904399", "4155552671"]),
        ("电话：6234 5678", ["6234 5678"]),
        ("postgres://app:s3cr3t!x@db.example.com/main", ["s3cr3t!x"]),
        (f"aws_secret_access_key = {NOISE}/+abcdef", [f"{NOISE}/+abcdef"]),
        (f"-----BEGIN PRIVATE KEY-----\n{NOISE * 2} (cut off)", ["-----BEGIN PRIVATE KEY-----", NOISE * 2]),
    ],
)
def test_neighbours_and_context(text, values):
    assert [value for _, value in found(text)] == values


@pytest.mark.parametrize(
    "text",
    [
        *('os.system("run.py")', "1735142400", "1735142400123", "+1735142400", "v1.2.3.4", "192.168.100.200"),
        *("550e8400-e29b-41d4-a716-446655440000", "12345678-1234-4123-8123-123456789012", "a13800138000f9c2e1"),
        *("4111111111111112", "4111 1111 1111 1112", "0.4111111111111111", "110105194912310021", "000-12-3456"),
        *("2026-12-25 20:40:04", "25.12.2026", "17179869184", "DE89370400440532013001", "x = 100 200 3000"),
        *("@pytest.fixture", "react@18.2.0", "icon@2x.png", "git@github.com:a/b.git", "y = A@B.T", "call(1735142400)"),
        *("task-runner-for-the-nightly-build-2", "sk-fading-circle-bounce-delay", "redis://user:${PASSWORD}@host.com"),
        'key.replace("-----BEGIN PRIVATE KEY-----", "").replace("-----END PRIVATE KEY-----", "")',
        *("y = x@w.to(device)", "A@np.dot(b, c)", "a@b.data", "this@MainActivity.run", "layers=128-256-1024"),
        *(
            "shape 512 512 1024",
            "0101 1010 1100",
            "timeout = 15000000000L",
            '{"quota": 15000000000}',
            "金额 13500000000 元",
        ),
        *("api_key=YOUR_API_KEY_GOES_HERE_12345", "api_key = default_api_key_for_region_v2", "logo@2x.mov"),
        '{"phone_verified_at": 1735142400}',
        "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAA/4111111111111111+AAAA",
    ],
)
def test_code_and_near_misses_are_left_alone(text):
    assert found(text) == []


def test_the_standard_library_has_no_hits_but_addresses():
    import argparse
    from pathlib import Path

    sources = sorted(Path(argparse.__file__).parent.glob("*.py"))
    assert len(sources) > 100
    hits = [hit for source in sources for hit in found(source.read_text(errors="replace"))]
    assert [hit for hit in hits if hit[0] != "EMAIL_ADDRESS"] == []


@pytest.mark.parametrize("value", VALUES["SECRET"] + VALUES["IBAN_CODE"])
def test_a_stream_waits_for_a_long_value_and_then_goes_on(value):
    text = f"Use {value} and then go on with the rest of the work, as we said that we would, until it is done. "
    assert streamed(text) == streamed([text]) != text
    assert DEFAULTS.scan(text, final=False).settled == len(text)
