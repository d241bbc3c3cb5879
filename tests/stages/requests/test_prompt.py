import time
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from handrail.policy.problems import PolicyError
from handrail.testing import Gateway, failure, system, user
from handrail.testing.replies import Raw, whole
from handrail.testing.scripted import HANG
from tests.support.clients import every_dialect

LOOKUP = {"use": "prompt", "system": "Serve {{ name }}.", "lookup": "http://crm.invalid/users/{{ user }}?q={{ user }}"}


@every_dialect
@pytest.mark.parametrize(
    ("position", "expected"), [("append", ["Own.", "Ours."]), ("prepend", ["Ours.", "Own."]), ("replace", ["Ours."])]
)
def test_positions(serve, upstream, dialect, position, expected, stream):
    gateway = serve({"use": "prompt", "system": "Ours.", "position": position})
    own = {"instructions": "Own."} if dialect == "responses" else {}
    gateway.ask([user("Hi.")] if own else [system("Own."), user("Hi.")], stream, **own)
    gateway.ask("Hi.", stream)
    assert [seen.system for seen in upstream.seen] == ["\n\n".join(expected), "Ours."]
    assert [[each.text for each in seen.messages] for seen in upstream.seen] == [["Hi."]] * 2


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_replace_removes_later_system_messages_too(api):
    with Gateway(stages=[{"use": "prompt", "system": "Ours.", "position": "replace"}]) as gateway:
        gateway.ask([system("Own."), user("Hi."), {"role": "developer", "content": "Own."}], api=api)
        assert "Own." not in gateway.model.seen[0].text


def test_anthropics_blocks_and_their_marks_stay(serve, upstream):
    own = [{"type": "text", "text": "Own.", "cache_control": {"type": "ephemeral"}}]
    client = serve({"use": "prompt", "system": "Ours."}).anthropic
    client.messages.create(model="m", max_tokens=9, system=own, messages=[user("Hi.")])
    assert upstream.seen[0].body["system"] == [*own, {"type": "text", "text": "Ours."}]


@pytest.mark.parametrize("own", [None, "Own [x]."])
def test_a_response_does_not_show_the_client_our_prompt(serve, own, stream):
    gateway = serve({"use": "prompt", "system": "Secret ann@x.org."}, {"use": "pii"})
    body = {"model": "m", "input": "Hi.", "instructions": own, "stream": stream}
    assert "Secret" not in gateway.http.post("/v1/responses", json=body).text
    assert gateway.sdk.responses.create(model="m", input="Hi.", instructions=own).instructions == own


def test_the_template_reads_the_caller_and_the_user(serve, upstream):
    template = """{{ key.name }} {{ key.metadata.team }} {{ user }} {{ headers['X-Lang'] }}{{ headers['x-none'] }}
{% if metadata.vip %}VIP{% endif %}
{{ metadata.items }} {{ metadata.a.b | default('none') }} {{ session }} {{ headers.authorization }}."""
    keys = [{"name": "bot", "key": "k", "metadata": {"team": "支持"}}]
    gateway = serve({"use": "prompt", "system": template}, keys=keys)
    gateway.ask("Hi.", session="s1", headers={"x-lang": "zh"}, user="ann", metadata={"items": 3})
    assert upstream.seen[0].system == "bot 支持 ann zh\n3 none s1 ."


def test_the_template_reads_the_keys_team(serve, upstream):
    keys = [{"name": "bot", "key": "k", "team": "legal"}]
    serve({"use": "prompt", "system": "For {{ key.team }}."}, keys=keys, teams={"legal": {}}).ask("Hi.")
    assert [seen.system for seen in upstream.seen] == ["For legal."]


def test_users_text_is_never_run():
    with Gateway(stages=[{**LOOKUP, "system": "{{ user }} {{ user_text }} {{ name }}"}]) as gateway:
        gateway.lookup.says({"name": "{% raw %}", "user": "someone else"})
        gateway.ask("{{ 7 * 7 }}", user="{{ key }}")
        assert gateway.model.seen[0].system == "{{ key }} {{ 7 * 7 }} {% raw %}"


@pytest.mark.parametrize(
    "template", ["{{ metadata.plan }}", "{{ user.__class__.__mro__ }}", "{{ 1 / 0 }}", "{{ metadata[user] }}"]
)
def test_a_template_that_cannot_be_filled_fails_closed_and_quotes_nothing(template):
    with Gateway(stages=[{"use": "prompt", "system": template}]) as gateway:
        answer = gateway.ask("Hi.", user="ann@x.org")
        assert (answer.status, "its template" in answer.error, gateway.model.seen) == (503, True, [])
        assert "ann" not in answer.raw


@pytest.mark.parametrize(
    "name", ["a/b?c=d&e#f", "../../admin", "%2e%2e", "a%2Fb", "李 雷\r\nHost: x", "@other.invalid", "a+b"]
)
def test_values_are_escaped_in_the_url(name):
    with Gateway(stages=[LOOKUP, {**LOOKUP, "lookup": LOOKUP["lookup"].replace(" }}", " | urlencode }}")}]) as gateway:
        gateway.lookup.says({"name": "Ann"})
        assert gateway.ask("Hi.", user=name).status == 200
        for url in (urlsplit(seen.path) for seen in gateway.lookup.seen):
            assert list(map(unquote, url.path.split("/"))) == ["", "users", name]
            assert parse_qs(url.query) == {"q": [name]}


@pytest.mark.parametrize("name", ["..", ".", "x" * 9000])
def test_a_value_that_would_change_the_path_is_refused(name):
    with Gateway(stages=[LOOKUP]) as gateway:
        assert (gateway.ask("Hi.", user=name).status, gateway.lookup.seen) == (503, [])


def test_lookups_are_cached_for_their_ttl(serve, upstream, backup, any_store):
    backup.says(lambda seen: {"name": f"{seen.path} {len(backup.seen)}"})
    stage = {**LOOKUP, "lookup": f"{backup.url}/{{{{ user }}}}", "headers": {"x-token": "t"}}
    lasting, brief = serve(stage, **any_store), serve({**stage, "name": "brief", "ttl": "1ms"}, **any_store)
    for gateway, name in ((lasting, "a"), (lasting, "b"), (lasting, "a"), (brief, "a"), (brief, "a")):
        gateway.ask("Hi.", user=name)
        time.sleep(0.005)
    assert [seen.system[10:-1] for seen in upstream.seen] == ["a 1", "b 2", "a 1", "a 3", "a 4"]
    assert (backup.seen[0].headers["x-token"], "authorization" in backup.seen[0].headers) == ("t", False)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(500), "answered 500"),
        (Raw([HANG]), "timed out"),
        (whole([1]), "JSON object"),
        (whole(b"<html>"), "JSON object"),
        (whole({"name": "x" * (2 << 20)}), "over 1 MB"),
    ],
    ids=["500", "hang", "list", "html", "huge"],
)
def test_a_failed_lookup_fails_closed_unless_allowed_and_is_not_cached(fault, cause):
    for on_error, status in (("deny", 503), ("allow", 200)):
        with Gateway(stages=[{**LOOKUP, "timeout": "500ms", "on_error": on_error}]) as gateway:
            gateway.lookup.says(fault, {"name": "Ann"})
            answer = gateway.ask("Hi.", user="a")
            assert (answer.status, cause in str(answer.failures)) == (status, True)
            gateway.ask("Hi.", user="a")
            assert gateway.model.seen[-1].system == "Serve Ann."


def test_an_unknown_user_has_no_variables():
    with Gateway(stages=[{**LOOKUP, "system": "Serve {{ lookup.name | default('a guest') }}."}]) as gateway:
        gateway.lookup.says(failure(404))
        gateway.ask("Hi.", user="a")
        gateway.ask("Hi.")
        assert ([seen.system for seen in gateway.model.seen], len(gateway.lookup.seen)) == (["Serve a guest."] * 2, 1)


@pytest.mark.parametrize("trusted", [False, True])
def test_the_lookup_gets_raw_values_only_if_trusted_and_what_it_gives_is_masked(trusted):
    with Gateway(stages=[{"use": "pii"}, {**LOOKUP, "trusted": trusted}]) as gateway:
        gateway.lookup.says({"name": "bo@y.org"})
        gateway.ask("Hi.", user="ann@x.org")
        assert ("ann@x.org" in unquote(gateway.lookup.seen[0].path)) == trusted
        assert "@" not in gateway.model.seen[0].text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"system": "{{ usr }}"}, "unknown variable 'usr'; did you mean 'user'"),
        ({"system": "{% if %}"}, "not a valid template"),
        ({"system": "{{ user | nope }}"}, "No filter named 'nope'"),
        ({**LOOKUP, "lookup": "http://{{ user }}/x"}, "must be an http|fixed host"),
        ({**LOOKUP, "lookup": "http://crm{{user}}/x"}, "fixed host"),
        ({**LOOKUP, "lookup": "file:///etc/passwd"}, "must be an http"),
        ({**LOOKUP, "lookup": "http://crm/{{ name }}"}, "unknown variable 'name'"),
    ],
)
def test_mistakes_are_named_at_load(options, cause):
    with pytest.raises(PolicyError, match=cause):
        Gateway(stages=[{"use": "prompt", **options}])
