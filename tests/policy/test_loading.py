from pathlib import Path

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError

KEYS = "keys: [{name: support, key: k}]"
UP = "upstreams: {main: {url: 'http://127.0.0.1:1/v1'}}"


def parse(text):
    return Source(Path("p.yaml")).parse(text if isinstance(text, bytes) else f"version: 1\n{text}\n".encode())


def stage(*lines):
    return "stages:\n  - " + "\n    ".join(lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stagse: []", "p.yaml:2: stagse: unknown key; did you mean 'stages'?"),
        ("Stages: []", "p.yaml:2: Stages: unknown key; did you mean 'stages'?"),
        ("stages:", "p.yaml:2: stages: has no value"),
        ("stages: [pii]", "p.yaml:2: stages[0]: must be a mapping"),
        (stage("use: PII"), "p.yaml:3: stages[0].use: unknown stage 'PII'; did you mean 'pii'?"),
        (stage("Use: pii"), "p.yaml:3: stages[0].Use: unknown key; did you mean 'use'?"),
        (
            stage("use: model_call_limit", "per_sesion: 3"),
            ":4: stages[0].per_sesion: unknown key; did you mean 'per_session'?",
        ),
        (stage("use: model_call_limit"), "p.yaml:3: stages[0]: needs per_session, per_run or both"),
        (stage("use: model_call_limit", "per_run: 1", "per_session:"), "p.yaml:5: stages[0].per_session: has no value"),
        (stage("use: model_call_limit", "per_run: true"), "per_run: must be a whole number"),
        (stage("use: model_call_limit", "per_run: -1"), "per_run: must be greater than or equal to 0"),
        (
            stage("use: pii", "entities:", "- US_SSN", "- EMAIL_ADRESS"),
            ":6: stages[0].entities[1]: unknown entity 'EMAIL_ADRESS'; did you mean 'EMAIL_ADDRESS'?",
        ),
        (stage("use: pii", "actions: {credit_card: deny}"), "did you mean 'CREDIT_CARD'?"),
        (stage("use: pii", "action: Redact"), ":4: stages[0].action: unknown value 'Redact'; did you mean 'redact'?"),
        (stage("use: pii", "apply_to: output"), "apply_to: must be a list"),
        (stage("use: pii", r'patterns: {ID: "\bEMP"}'), "use single quotes"),
        (stage("use: pii", "actions: {IP_ADDRESS: mask}"), "add it to 'entities' too"),
        ("stages:\n  - use:\u00a0pii\n    mode: shadow", "non-breaking"),
        (stage("use: pii", "entities: []"), "has nothing to find"),
        (stage("use: pii", "patterns: {ID: '(?=a)'}"), "stages[0].patterns.ID: is not a valid RE2 pattern"),
        (stage("use: pii", "action: mask", "action: deny"), ":5: stages[0].action: is given twice (first on line 4)"),
        (stage("use: pii", "when: modle == 'a'"), ":4: stages[0].when: unknown name 'modle'; did you mean 'model'?"),
        (stage("use: pii", "when: key.nme == 'a'"), "did you mean 'key.name'?"),
        (stage("use: pii", "when: tokens > 'a'"), "invalid CEL: found no matching overload"),
        (stage("use: pii", "when: tokens"), "must be true or false"),
        (stage("use: pii", "when: user.matches('(')"), "invalid RE2 pattern"),
        (stage("use: pii", "when: route == 'embedings'"), "unknown route 'embedings'; did you mean 'embeddings'?"),
        (stage("use: pii", "when: upstream != 'mian'") + f"\n{UP}", "unknown upstream 'mian'; did you mean 'main'?"),
        (stage("use: pii", "when: !stream"), "put the value in quotes"),
        (stage("use: retry", "errors: [timeuot]"), "did you mean 'timeout'?"),
        (stage("use: retry", "backoff: soon"), "must be a duration such as"),
        (stage("use: response_filter", "terms: [' ']"), "terms[0]: must not be blank"),
        (stage("use: fallback", "models: [clod]") + "\nmodels: {cloud: {}}", "did you mean 'cloud'?"),
        ("stages: [{use: pii, name: a}, {use: retry, name: a}]", "another stage is named 'a'"),
        (
            "upstreams: {a: {url: 'http://h/v1', trustd: true}}",
            "upstreams.a.trustd: unknown key; did you mean 'trusted'?",
        ),
        ("upstreams: {a: {url: 'localhost:8000'}}", "must be an http or https URL"),
        ("upstreams: {a: {url: 'http://h:8000'}}", "ends in /v1"),
        ("upstreams: {a: {url: 'http://h/v1'}, b: {url: 'http://h/v1'}}", "'default_upstream' is required"),
        (
            f"{UP}\nmodels: {{m: {{upstream: mian}}}}",
            "p.yaml:3: models.m.upstream: unknown upstream 'mian'; did you mean",
        ),
        ("models: {m: {set: {stream: true}}}", "cannot change 'stream'"),
        ("store: redis://127.0.0.1", "Redis needs a 'secret'"),
        ("secret: ${HANDRAIL_TEST_UNSET}", "p.yaml:2: secret: the environment variable HANDRAIL_TEST_UNSET is unset"),
        ("secret: [${A}, b]", 'put "${NAME}" in quotes'),
        (stage("use: approval", "tools:", "- pay, refund"), ":5: stages[0].tools[0]: is read as one entry"),
        ("models: {m: {set: {top_k:1}}}", "write ': ', with a space"),
        ("keys: []", "keys: must not be empty"),
        ("keys: [{name: a, key: k}, {name: b, key: k}]", "keys[1].key: is the same as an earlier entry's"),
        ("passthrough: [/v1/chat/completions]", "is a guarded route"),
        ("sessions: {tll: 1h}", "did you mean 'ttl'?"),
        ("stages:\n\t- use: pii", "p.yaml:3: invalid YAML"),
        ("a: &a [*a]", "nested over 32 levels"),
        ("a: " + "[" * 5000, "nested over 32 levels"),
        (b"", "must be a YAML mapping"),
        (b"stages: []", "version: is required"),
        (b"version: 2", "version: must be less than or equal to 1"),
        ("version: 1 # 中文".encode("gbk"), "not UTF-8"),
        (b"#" * 2**21, "over 1 MB"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_named_with_its_place(text, message):
    with pytest.raises(PolicyError) as error:
        parse(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    "when",
    [
        'key.name == "suport"',
        'key.name in ["support", "suport"]',
        '("suport") == key.name',
        'stream && key.name != "suport"',
        'key["name"] == "suport"',
    ],
)
def test_a_condition_names_only_keys_that_exist(when):
    for lines in (["use: pii", f"when: {when}"], ["use: tool_rules", f"rules: [{{when: '{when}'}}]"]):
        text = f"{stage(*lines)}\n{KEYS}"
        with pytest.raises(PolicyError, match=r"when: unknown key\.name 'suport'; did you mean 'support'"):
            parse(text)
        parse(text.replace("suport", "support"))


def test_without_keys_every_callers_name_is_empty():
    parse(stage("use: pii", "when: key.name == ''"))
    with pytest.raises(PolicyError, match=r"unknown key\.name 'a'; the policy has no 'keys'"):
        parse(stage("use: pii", "when: key.name == 'a'"))


@pytest.mark.parametrize(
    ("options", "when", "routes"),
    [
        ("use: respond, text: a", "route == 'embeddings'", "chat, completions, responses, messages"),
        ("use: respond, text: a", "!(route != 'embeddings')", "chat, completions, responses, messages"),
        ("use: tool_rules, default: skip", "route in ['chat', 'completions']", "chat, responses, messages"),
        ("use: prompt, system: a", "'completions' == route", "chat, responses, messages"),
        (
            "use: pii",
            "route == 'models'",
            "chat, completions, embeddings, responses, messages, rerank, score, tokenize",
        ),
    ],
)
def test_a_condition_asks_only_for_routes_that_its_stage_sees(options, when, routes):
    with pytest.raises(PolicyError, match=f"never sees the route '.*'; it runs on: {routes}$"):
        parse(f'stages: [{{{options}, when: "{when}"}}]')


@pytest.mark.parametrize("when", ["route != 'embeddings'", "!(route in ['embeddings', 'models'])"])
def test_a_condition_may_rule_out_any_route(when):
    parse(stage("use: respond", "text: a", f'when: "{when}"'))


@pytest.mark.parametrize("comma", "，、；")
def test_a_comma_that_yaml_does_not_know_makes_no_entry_that_never_matches(comma):
    for text, fix in [
        (stage("use: response_filter", f"terms: [甲方案{comma}乙方案]"), "write ', ' between entries"),
        (stage("use: response_filter", f'terms: ["甲方案"{comma}"乙方案"]'), "write ', ' between entries"),
        (stage("use: pii", f"allow: [a{comma} b]"), "write ', ' between entries"),
        (stage("use: approval", "tools:", f"- pay{comma}refund"), "give each entry a line of its own"),
        (stage("use: loop_guard", "exclude_tools:", f"- a{comma}b"), "give each entry a line of its own"),
    ]:
        with pytest.raises(PolicyError, match=f"'{comma}'.*{fix}"):
            parse(text)
    for terms in ([f"terms: ['甲{comma}乙']"], ["terms:", f"- 甲{comma}乙"]):
        assert parse(stage("use: response_filter", *terms)).stages[0].terms == [f"甲{comma}乙"]


def test_errors_do_not_print_secrets():
    for text in ("upstreams: {a: {url: 'http://u:hunter2@h/v1'}}", "secret: 'hunter2", "keys: [{key: hunter2}]"):
        with pytest.raises(PolicyError) as error:
            parse(text)
        assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    text = "version: 1\r\nstages:\r\n  - use: response_filter\r\n    terms: [猎鹰]\r\n    buffer: True\r\n"
    (only,) = parse(text.encode(encoding)).stages
    assert (only.terms, only.buffer) == (["猎鹰"], True)


def test_scalars_are_what_the_schema_says_they_are():
    policy = parse(
        stage("use: response_filter", "terms: [no, 0123, 1.10]") + "\nmodels: {m: {set: {a: 0.70, b: '1', c: [true]}}}"
    )
    assert policy.stages[0].terms == ["no", "0123", "1.10"]
    assert policy.options.models["m"].set == {"a": 0.7, "b": "1", "c": [True]}


def test_variables_stay_text(monkeypatch):
    monkeypatch.setenv("TRICKY", "a: [b\nstages: []")
    monkeypatch.setenv("EMPTY", "")
    policy = parse(stage("use: respond", "text: ${TRICKY} $${X}") + "\nmax_body: ${EMPTY:-2KB}")
    assert (policy.stages[0].text, policy.options.max_body) == ("a: [b\nstages: [] ${X}", 2048)


def test_anchors_and_merges():
    policy = parse("stages:\n  - &first {use: retry, attempts: 2, backoff: 1m}\n  - {<<: *first, attempts: 5}")
    assert [(each.name, each.attempts, each.backoff) for each in policy.stages] == [
        ("retry", 2, 60),
        ("retry_2", 5, 60),
    ]


def test_curly_quotes_make_no_entry_that_never_matches():
    with pytest.raises(PolicyError, match="has curly quotes"):
        parse(stage("use: response_filter", "terms: [“甲方案”, “乙方案”]"))
