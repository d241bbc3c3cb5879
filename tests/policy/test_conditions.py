import pytest

from handrail.dialects.tokens import estimate
from handrail.testing import assistant, user

KEYS = [{"name": "bot", "key": "k", "metadata": {"team": "support", "tier": 2}}]
TRUE = [
    "route == 'chat' && !stream",
    "model == 'fast' && requested_model == 'fast' && upstream == 'main'",
    "headers['x-team'] == 'red' && headers['X-Team'] == 'red'",
    "headers['x-absent'] == '' && headers.absent == '' && !has(headers.other) && !('x-other' in headers)",
    "headers['authorization'] == '' && headers['x-api-key'] == '' && headers.cookie == ''",
    "key.name == 'bot' && key.metadata.team == 'support' && key.metadata.tier > 1",
    "user == 'ann' && metadata.plan == 'pro' && metadata.huge > 1.0",
    "session == 's1'",
    "user_text.lowerAscii().matches('^last.*退款$')",
    "tokens > 10 && tokens < 200",
]


def test_every_variable(serve):
    stages = [
        {"use": "respond", "text": "x", "name": f"c{n}", "mode": "shadow", "when": when} for n, when in enumerate(TRUE)
    ]
    gateway = serve(*stages, keys=KEYS, models={"fast": {"model": "m"}})
    gateway.post(
        [user("first"), assistant("ok"), user([{"type": "text", "text": "LAST \x00 \ud83d 退款"}])],
        {"x-team": "red", "x-session-id": "s1", "x-api-key": "k", "cookie": "c"},
        model="fast",
        metadata={"plan": "pro", "user_id": "ann", "huge": 10**400},
    )
    assert [when for n, when in enumerate(TRUE) if not gateway.decided(f"c{n}", "respond", "shadow")] == []


def test_a_stage_inside_fallback_sees_each_attempts_model(serve, upstream, with_backup, dead_url):
    when = "requested_model == 'm' && model == 'spare' && upstream == 'spare'"
    stages = [{"use": "fallback", "models": ["spare"]}, {"use": "respond", "text": "seen", "when": when}]
    assert serve(*stages, main={"url": dead_url}, **with_backup).ask("hi").content == "seen"


# The counts are o200k_base's.
@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("The order was shipped on Monday, and it should reach you before the end of the week. " * 10, 191),
        ("您的订单已于星期一发货，预计将在本周结束之前送达，如有问题请联系我们的客服。" * 10, 250),
        ("def total(items):\n    return sum(item.price * item.count for item in items if item.count > 0)\n" * 10, 230),
    ],
    ids=["English", "Chinese", "code"],
)
def test_the_token_estimate(text, count):
    assert estimate(text) == pytest.approx(count, rel=0.25)
