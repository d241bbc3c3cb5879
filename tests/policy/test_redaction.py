import pytest
import yaml

from handrail.cli import main
from handrail.policy.problems import PolicyError
from tests.policy.test_loading import parse, stage
from tests.support.gateway import eventually

SECRET = "zq" + "Xv9" * 2 + "-" + "Jw4k" * 4


def has_a_piece(text):
    return any(SECRET[at : at + 4].lower() in text.lower() for at in range(len(SECRET) - 3))


def refusal(text):
    with pytest.raises(PolicyError) as error:
        parse(text)
    return str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "keys: [{name: a, key:%}]",
        "keys: [{name: a, key：%}]",
        "keys: [{name: a, key %}]",
        "keys: [{name: a, %}]",
        "keys: [{%: a}]",
        "keys: [{key:% name: a}]",
        "keys:\n- name: a\n  key:%",
        "keys:\n- key:%",
        "keys:\n- name: a\n  key: *%",
        "keys:\n- name: a\n  key: !%!a",
        "upstreams: {a: {url: 'http://h/v1', api_key:%}}",
        "upstreams: {a: {url: 'http://h/v1', headers: {x-own:%}}}",
        "upstreams: {a: {url: 'http://h/v1', headers: {x-own: a,%}}}",
        "upstreams:\n  a:\n    api: openai\n      api_key:%",
        "upstreams: {a: {api: openai api_key:%}}",
        "upstreams: {http://u:%@h/v1}",
        "default_upstream: http://u:%@h/v1",
        "default_upstream: http://h/v1?sig=%",
        "unknown_models: deny\n  secret:%",
        "secret:%: a",
        "sessions: {store:redis://:%@h, store:redis://:%@h}",
    ],
)
def test_a_broken_line_does_not_show_its_credential(text):
    assert not has_a_piece(refusal(text.replace("%", SECRET)))


@pytest.mark.parametrize(
    "text",
    [
        stage("use: ${V}"),
        stage("use: ${V}:A"),
        stage("use: pii", "mode: ${V}"),
        stage("use: pii", "entities: ['${V}']"),
        stage("use: pii", "patterns: {A: '(${V}'}"),
        stage("use: pii", "when: ${V}"),
        stage("use: pii", "when: user == ${V}"),
        stage("use: pii", "when: key.name == '${V}'"),
        stage("use: pii", "when: key.name == 'a'") + "\nkeys: [{name: '${V}', key: k}]",
        stage("use: pii", "ner: {en: '${V}'}"),
        stage("use: prompt", "system: '{% ${V} %}'"),
        stage("use: validate", "response: {type: '${V}'}"),
        stage("use: mcp", "servers: {a: {command: [a], cwd: '${V}'}}"),
        stage("<<: {use: pii, mode: '${V}'}"),
        "default_upstream: ${V}",
    ],
)
def test_a_message_shows_a_variable_by_its_name(monkeypatch, text):
    monkeypatch.setenv("V", SECRET)
    message = refusal(text)
    assert "${V}" in message and not has_a_piece(message), message


@pytest.mark.parametrize(
    ("value", "text", "cause"),
    [
        ("1", stage("use: pii", "mode: ${V}"), "unknown value '${V}'; use one of: enforce, shadow"),
        ("Shadow", stage("use: pii", "mode: ${V}"), "unknown value '${V}'"),
        ("1", stage("use: pii", "when: tokens > ${V} && modle == ''"), "unknown name 'modle'; did you mean 'model'?"),
        ("1", stage("use: pii", "when: tokens + ${V}"), "must be true or false, such as: tokens > 1000"),
        ("0", "max_in_flight: ${V}", "must be greater than or equal to 1"),
        ("a", "admin_kye: ${V}", "unknown key; did you mean 'admin_key'?"),
        ("localhost:8000", "public_url: ${V}", "must be an http or https URL, such as http://localhost:8000/v1"),
        ("redis://:my-secret@h", "store: ${V}", "Redis needs a 'secret', which encrypts what is stored; all replicas"),
    ],
)
def test_the_rest_of_a_message_is_left_alone(monkeypatch, value, text, cause):
    monkeypatch.setenv("V", value)
    assert refusal(text).removesuffix(" share it").endswith(f": {cause}")


def test_no_variables_value_is_shown_or_logged(serve, monkeypatch, caplog, capsys, upstream):
    for name, value in {"V": SECRET, "N": "1", "URL": f"{upstream.url}/{SECRET}"}.items():
        monkeypatch.setenv(name, value)
    when = "headers['x-pass'] == '${V}'"
    stages = [
        {"use": "respond", "text": "a ${V}", "when": when},
        {"use": "tool_rules", "rules": [{"tools": ["a", "${V}"], "when": when}]},
        {"use": "retry", "attempts": "${N}"},
    ]
    public_url = f"http://u:{SECRET}@localhost:1"
    gateway = serve(*stages, main={"url": "${URL}"}, admin_key="k", public_url=public_url)
    assert gateway.ask("hi", headers={"x-pass": SECRET}).content == f"a {SECRET}"
    assert main(["check", str(gateway.policy)]) == 0
    assert f"when: {when}" in capsys.readouterr().out

    gateway.policy.write_text(gateway.policy.read_text() + "audit:\n  path: no/${V}/a")
    eventually(lambda: gateway.metric("policy_reloads_total", result="error"))
    view = gateway.http.get("/admin/policy")
    shown = yaml.safe_load(view.json()["yaml"])
    assert shown["stages"] == [{**each, "name": each["use"]} for each in stages]
    assert (shown["upstreams"]["main"]["url"], shown["public_url"]) == ("${URL}", "http://(hidden)@localhost:1")
    assert view.json()["error"].endswith("no/${V}/a")
    assert not has_a_piece(view.text + str([getattr(record, "fields", "") for record in caplog.records]))
