import hmac
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from handrail.testing import Say, failure, tool_use, user
from handrail.testing.replies import whole
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.payments import ADMIN_KEY, APPROVAL, decide
from tests.support.tools import calling, names, results


@every_dialect
def test_the_reply_waits_through_keep_alives_and_resumes(payments, upstream, stream):
    desk = payments(keep_alive="20ms")
    upstream.says(calling("pay", saying="Paying.", amount=5))
    asked = desk.background.submit(desk.gateway.ask, "Pay the bill.", stream)
    eventually(desk.pending)
    with pytest.raises(TimeoutError):
        asked.result(0.1)
    (shown,) = desk.admin("approvals").json()["data"]
    assert [shown[key] for key in ("tool", "arguments", "user_text", "assistant_text")] == [
        "pay",
        {"amount": 5},
        "Pay the bill.",
        "Paying.",
    ]
    decide(desk, "approve")
    assert (asked.result().content, asked.result().arguments, desk.pending()) == ("Paying.", {"amount": 5}, [])


def test_a_whole_reply_that_waits_is_kept_alive(payments):
    desk = payments(keep_alive="20ms")
    desk.model_calls("{}")
    with desk.gateway.http.stream("POST", "/v1/chat/completions", json={"messages": [user("Pay.")]}) as response:
        chunks = response.iter_bytes()
        assert next(chunks).isspace()
        decide(desk, "approve")
        assert json.loads(b"".join(chunks))["choices"][0]["finish_reason"] == "tool_calls"


@pytest.mark.parametrize(
    ("decision", "told"),
    [
        ({"decision": "reject"}, "The call was not run. A person rejected it."),
        ({"decision": "reject", "message": "太多了"}, "The call was not run. A person rejected it. 太多了"),
        ({"decision": "respond", "message": "Paid by hand."}, "Paid by hand."),
    ],
)
def test_the_model_hears_of_a_rejection_or_an_answer(payments, decision, told):
    desk = payments()
    held = desk.hold()
    desk.admin(f"approvals/{held.id}", decision)
    assert (held.released, held.message["content"]) == ([], f"Result: {told}")


def test_no_decision_in_time_is_a_rejection(payments, any_store):
    desk = payments({**APPROVAL, "timeout": "500ms"}, **any_store)
    held = desk.hold()
    assert (held.released, "nobody approved it in time" in held.message["content"]) == ([], True)
    assert desk.admin(f"approvals/{held.id}", {"decision": "approve"}).status_code == 409


def test_an_edit_is_what_runs_and_is_judged_again(payments):
    desk = payments(APPROVAL, {"use": "tool_rules", "rules": [{"when": "args.amount > 100"}]})
    for amount, released in ((50, ['{"amount":50}']), (500, [])):
        held = desk.hold()
        desk.admin(f"approvals/{held.id}", {"decision": "edit", "arguments": {"amount": amount}})
        assert held.released == released


def test_a_person_sees_what_will_run_and_never_what_a_rule_refuses(payments, upstream):
    rules = {"use": "tool_rules", "rules": [{"tools": ["pay_all"]}]}
    desk = payments(APPROVAL, rules, {"use": "tool_args", "set": {"currency": "EUR"}}, {"use": "pii"})
    upstream.says(lambda seen: Say(calls=[tool_use("pay_all"), tool_use("pay", to=seen.placeholders[0])]))
    asked = desk.background.submit(desk.gateway.ask, "Pay ann@x.org.")
    eventually(desk.pending)
    assert [each["arguments"] for each in desk.admin("approvals").json()["data"]] == [
        {"to": "ann@x.org", "currency": "EUR"}
    ]
    decide(desk, "approve")
    assert names(asked.result()) == ["pay"]


def test_a_batch_is_asked_about_at_once_and_a_rejection_is_not_counted(payments, upstream):
    desk = payments(APPROVAL, {"use": "tool_call_limit", "per_session": 3})
    upstream.says(calling("pay_a", "read", "pay_b"), calling("read", "read"))
    asked = desk.background.submit(desk.gateway.ask, "Go.", session="s")
    eventually(lambda: len(desk.pending()) == 2)
    for each in desk.admin("approvals").json()["data"]:
        desk.admin(f"approvals/{each['id']}", {"decision": "approve" if each["tool"] == "pay_b" else "reject"})
    assert (names(asked.result()), names(desk.gateway.ask("More.", session="s"))) == (["read", "pay_b"], ["read"])


def test_cut_off_arguments_are_not_offered(payments, upstream):
    desk = payments()
    upstream.says(Say(calls=[tool_use("pay", '{"amount": 5')]), "Sorry.")
    assert (desk.gateway.ask("Go.").calls, desk.gateway.decided("approval", "ask")) == ([], 0)
    assert "could not check" in results(upstream.seen[1])[0]


def test_any_replica_takes_the_decision_once(payments, on_redis, redis_server):
    desks = [payments(**on_redis) for _ in range(2)]
    held = desks[0].hold('{"to": "ann@x.org"}')
    redis = redis_server.client
    assert all(redis.ttl(key) > 0 and b"ann@x.org" not in redis.dump(key) for key in redis.scan_iter())
    with ThreadPoolExecutor(8) as pool:
        tries = pool.map(lambda n: desks[n % 2].admin(f"approvals/{held.id}", {"decision": "approve"}), range(8))
        assert sorted(each.status_code for each in tries) == [200] + [409] * 7
    assert held.released == ['{"to": "ann@x.org"}']


def give_up_while_waiting(desk, stream=False):
    body = json.dumps({"model": "m", "messages": [user("Pay.")], "stream": stream}).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer k\r\ncontent-length: %d"
    with socket.create_connection(("127.0.0.1", desk.gateway.http.base_url.port)) as connection:
        connection.sendall(head % len(body) + b"\r\n\r\n" + body)
        return eventually(desk.pending), body


@pytest.mark.parametrize("decided", ["before the retry", "after it"])
def test_a_retry_on_another_replica_joins_its_approval(payments, upstream, on_redis, stream, decided):
    one, other = (payments(APPROVAL, {"use": "tool_call_limit", "per_run": 1}, **on_redis) for _ in range(2))
    upstream.says(calling("pay", amount=5))
    pending, body = give_up_while_waiting(one, stream)
    eventually(lambda: one.gateway.metric("requests_total", status="499"))
    if decided == "before the retry":
        decide(other, "approve")
    retry = other.background.submit(other.gateway.http.post, "/v1/chat/completions", content=body)
    if decided == "after it":
        eventually(lambda: other.gateway.decided("approval", "ask"))
        assert other.pending() == pending
        decide(other, "approve")
    assert ('"pay"' in retry.result().text, len(upstream.seen), other.pending()) == (True, 1, [])


def test_the_sdks_own_retries_make_one_approval(payments, upstream):
    desk = payments()
    upstream.says(calling("pay"))
    client = openai.OpenAI(base_url=f"{desk.gateway.url}/v1", api_key="k", timeout=0.7, max_retries=8)
    asked = desk.background.submit(client.chat.completions.create, model="m", messages=[user("Pay.")])
    eventually(lambda: desk.gateway.decided("approval", "ask") == 2)
    assert len(desk.pending()) == 1
    decide(desk, "approve")
    assert (asked.result().choices[0].message.tool_calls[0].function.name, len(upstream.seen)) == ("pay", 1)


def test_two_people_who_send_the_same_get_an_approval_each(payments, upstream):
    desk = payments()
    upstream.says(calling("pay"), calling("pay"), "No.")
    asked = []
    for number in (1, 2):
        asked.append(desk.background.submit(desk.gateway.ask, "Pay."))
        eventually(lambda number=number: len(desk.pending()) == number)
    decide(desk, "approve")
    decide(desk, "reject")
    assert [names(each.result()) for each in asked] == [["pay"], []]


def test_an_approval_is_spent_by_its_reply(payments, upstream):
    desk = payments()
    upstream.says(calling("pay"))
    for _ in range(2):
        asked = desk.background.submit(desk.gateway.ask, "Pay.", session="s")
        decide(desk, "approve")
        assert names(asked.result()) == ["pay"]


def test_notify_is_signed_links_to_the_console_and_holds_no_values(payments, backup):
    backup.says(whole({}))
    desk = payments({**APPROVAL, "notify": backup.url}, public_url="https://handrail.example/")
    held = desk.hold('{"to": "ann@x.org"}', "pay_bo@x.org", task="Pay ann@x.org.")
    (seen,) = eventually(lambda: backup.seen)
    sent_at, signature = (part.partition("=")[2] for part in seen.headers["x-handrail-signature"].split(","))
    assert signature == hmac.new(ADMIN_KEY.encode(), f"{sent_at}.".encode() + seen.raw, "sha256").hexdigest()
    assert (seen.body["url"], "x.org" in seen.text) == (f"https://handrail.example/console#{held.id}", False)


def test_a_notice_that_fails_is_counted_and_the_approval_stands(payments, backup):
    backup.says(failure(500))
    desk = payments({**APPROVAL, "notify": backup.url})
    held = desk.hold()
    eventually(lambda: desk.gateway.decided("approval", "notify_failed"))
    decide(desk, "approve")
    assert held.released


def test_shadow_notifies_nobody(payments, upstream, backup):
    desk = payments({**APPROVAL, "notify": backup.url, "mode": "shadow"})
    upstream.says(calling("pay"))
    assert (names(desk.gateway.ask("Go.")), desk.pending(), backup.seen) == (["pay"], [], [])
