"""Each cloud gets what its official SDK would send, and a client gets an ordinary reply."""

import base64
import json
import subprocess
import sys

import anthropic
import openai
import pytest
import yaml

from handrail.cli import main
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import Gateway, user
from handrail.testing.replies import Raw, event, frame, whole
from tests.support.gateway import eventually
from tests.upstream.clouds import (
    KEY_ID,
    SECRET,
    SETTINGS,
    TOKEN,
    as_message,
    aws_error,
    cloud,
    is_signed,
    message,
    options_for,
    prelude,
)

ARN = "arn:aws:bedrock:eu-west-1:000000000000:application-inference-profile/abc"
CHAT = {"messages": [user("Hi, 你好")], "temperature": 0.5}
THROTTLED = message(b'{"message": "Slow down."}', message_type="exception", exception_type="throttlingException")


@pytest.fixture
def aws(monkeypatch):
    for name, value in {"ACCESS_KEY_ID": KEY_ID, "SECRET_ACCESS_KEY": SECRET, "SESSION_TOKEN": TOKEN}.items():
        monkeypatch.setenv(f"AWS_{name}", value)


@pytest.fixture
def on(serve, upstream):
    def start(api, *stages, key="cloud-key", **settings):
        gateway = serve(*stages, main=options_for(api, upstream, **({"api_key": key} if key else {})), **settings)
        gateway.dialect = "chat" if api == "azure" else "messages"
        return gateway

    upstream.says(cloud())
    return start


def assert_alike(theirs, ours):
    def headers(seen):
        varying = ("x-stainless-", "user-agent", "accept-encoding", "connection", "content-length", "x-amz-date")
        return {
            name: value.partition(", SignedHeaders")[0]
            for name, value in seen.headers.items()
            if not name.startswith(varying)
        }

    def body(seen):
        counted = seen.body["input"]["invokeModel"]["body"] if seen.path.endswith("/count-tokens") else None
        return json.loads(base64.b64decode(counted)) if counted else seen.body

    assert (ours.method, ours.path, headers(ours), body(ours)) == (
        theirs.method,
        theirs.path,
        headers(theirs),
        body(theirs),
    )


def claude_calls(model):
    body = {"model": model, "messages": [user("Hi, 你好")], "thinking": {"type": "enabled", "budget_tokens": 2000}}

    def streamed(sdk):
        return [each.to_dict() for each in sdk.messages.create(**body, max_tokens=3000, stream=True)]

    return [
        lambda sdk: sdk.messages.create(**body, max_tokens=3000).to_dict(),
        streamed,
        lambda sdk: sdk.beta.messages.create(**body, max_tokens=3000, betas=["one", "two"]).to_dict(),
        lambda sdk: sdk.messages.count_tokens(**body).input_tokens,
    ]


@pytest.mark.parametrize("key", ["cloud-key", None], ids=["with a key", "signed"])
@pytest.mark.parametrize("model", ["eu.anthropic.claude-sonnet-4-5-20250929-v1:0", ARN])
def test_bedrock_gets_what_its_sdk_sends(on, upstream, aws, closing, key, model):
    gateway = on("bedrock", key=key)
    url = upstream.url.removesuffix("/v1")
    sdk = closing(anthropic.AnthropicBedrock(base_url=url, aws_region="eu-west-1", api_key=key, max_retries=0))
    for call in claude_calls(model):
        assert call(sdk) == call(gateway.anthropic)
        assert_alike(*upstream.seen[-2:])
    assert key or all(is_signed(each) and not is_signed(each, "another") for each in upstream.seen)


def test_vertex_gets_what_its_sdk_sends(on, upstream, closing):
    gateway, place = on("vertex"), {"region": "europe-west1", "project_id": "my-project"}
    sdk = closing(anthropic.AnthropicVertex(base_url=upstream.url, **place, access_token="cloud-key", max_retries=0))
    for call in claude_calls("claude-sonnet-4-5@20250929"):
        assert call(sdk) == call(gateway.anthropic)
        assert_alike(*upstream.seen[-2:])


@pytest.mark.parametrize("deployment", [None, "fixed"])
def test_azure_gets_what_its_sdk_sends(serve, upstream, closing, deployment):
    upstream.says(cloud())
    endpoint = upstream.url.removesuffix("/v1")
    url = f"{endpoint}/openai/deployments/{deployment}" if deployment else endpoint
    gateway = serve(main=options_for("azure", upstream, url=url, api_key="cloud-key"))
    options = {"azure_deployment": deployment, "api_version": "2024-10-21", "api_key": "cloud-key", "max_retries": 0}
    sdk = closing(openai.AzureOpenAI(azure_endpoint=endpoint, **options))
    for call in (
        lambda sdk: sdk.chat.completions.create(model="my gpt/4", **CHAT),
        lambda sdk: list(sdk.chat.completions.create(model="gpt", **CHAT, stream=True)),
        lambda sdk: sdk.embeddings.create(model="ada", input="Hi", encoding_format="float"),
        lambda sdk: sdk.responses.create(model="gpt", input="Hi").output_text,
        lambda sdk: [each.type for each in sdk.responses.create(model="gpt", input="Hi", stream=True)],
    ):
        assert call(sdk) == call(gateway.sdk)
        assert_alike(*upstream.seen[-2:])


@pytest.mark.parametrize("rest", ["", "/", "/openai", "/openai/v1/"])
def test_azure_without_a_version_is_its_v1_api(serve, upstream, rest):
    upstream.says(cloud())
    gateway = serve(main={"api": "azure", "url": upstream.url.removesuffix("/v1") + rest, "api_key": "cloud-key"})
    assert gateway.ask("hi").content == "Hello there."
    assert upstream.seen[0].path == "/openai/v1/chat/completions"


@pytest.mark.parametrize("api", SETTINGS)
def test_a_models_name_stays_one_segment(on, upstream, api):
    gateway = on(api)
    for model in ("m", "a/b?c=d#e", "%2e%2e", "a;b\\c d\n", "模型"):
        assert gateway.post("hi", model=model).status_code == 200
    assert len({tuple(map(each.path.count, "/?#; \\")) for each in upstream.seen}) == 1
    for model in ("", ".", "..", "..;x", "../../other", "a/../b"):
        reply = gateway.post("hi", model=model)
        assert (reply.status_code, reply.json()["error"]["message"][:7]) == (400, "'model'")
    assert len(upstream.seen) == 5


@pytest.mark.parametrize("api", SETTINGS)
def test_values_are_masked_and_restored_and_the_clients_key_stays_behind(on, upstream, api, stream):
    upstream.says(cloud(lambda seen: f"To {seen.placeholders[0]}."))
    assert on(api, {"use": "pii"}).ask("Mail ann@x.org", stream).content == "To ann@x.org."
    assert "ann@" not in upstream.seen[0].text
    assert not {"k", "Bearer k"} & set(upstream.seen[0].headers.values())


@pytest.mark.parametrize(("api", "version"), [("bedrock", "bedrock-2023-05-31"), ("vertex", "vertex-2023-10-16")])
def test_a_chat_client_reaches_claude_under_the_clouds_name_for_the_first_version(on, upstream, api, version, stream):
    gateway = on(api)
    gateway.dialect = "chat"
    assert gateway.ask("hi", stream).content == "Hello there."
    assert upstream.seen[0].body["anthropic_version"] == version


def test_bedrocks_stream_is_read_however_it_is_cut_and_whatever_headers_it_has(on, upstream):
    others = b"\x01a\x00" + b"\x01b\x04abcd" + b"\x01c\x06\x00\x02\xff\xfe" + b"\x01d\x09" + bytes(16)
    ping, unknown = as_message(b'data: {"type":\n"ping"}', others), message(b"{}", event_type="novel")

    def cut(steps):
        data = b"".join([unknown, steps[0], ping, *steps[1:]])
        return [step for at in range(0, len(data), 61) for step in (data[at : at + 61], 0)]

    upstream.says(cloud(edit=cut))
    assert on("bedrock").ask("hi", True).content == "Hello there."


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (THROTTLED, "(?=.*rate_limit_error).*Slow down"),
        (message(b"", message_type="error", error_code="InternalFailure", error_message="Oh."), "(?=.*api_error).*Oh"),
        (THROTTLED[:-1] + b"?", "wrong checksum"),
        (b"?" + THROTTLED[1:], "wrong checksum"),
        (THROTTLED[:-5], "middle of an event"),
        (prelude(1 << 30, 0), "over 25 MB"),
        (prelude(16, 40), "shorter than its headers"),
        (message(b"{}", b"\x01a\x63"), "headers cannot be read"),
        (message(b'{"bytes": "?"}', event_type="chunk"), "not base64"),
    ],
    ids=range(9),
)
def test_a_stream_that_fails_falls_back_before_content_and_is_an_error_after(on, upstream, bad, said):
    gateway = on("bedrock", {"use": "fallback", "models": ["other"]})
    upstream.says(cloud(edit=lambda steps: [steps[0], bad]), cloud("From the other."))
    assert gateway.ask("hi", True).content == "From the other."
    upstream.says(cloud(edit=lambda steps: [b"".join(steps[:4]) + bad]))
    pieces = gateway.pieces()
    assert next(pieces) == "Hel"
    with pytest.raises(anthropic.APIStatusError, match=said):
        next(pieces)


@pytest.mark.parametrize(
    ("api", "error", "kind", "outcome"),
    [
        ("bedrock", aws_error(429, "ThrottlingException", "Said."), "rate_limit_error", "rate_limit"),
        ("bedrock", aws_error(400, "ServiceQuotaExceededException", "Said."), "rate_limit_error", "rate_limit"),
        ("bedrock", aws_error(400, "ValidationException", "Said."), "invalid_request_error", "bad_request"),
        ("bedrock", aws_error(424, "ModelErrorException", "Said."), "api_error", "server_error"),
        ("bedrock", whole({"Message": "Said."}, 403), "permission_error", "auth"),
        ("bedrock", whole(b"Said.", 502), "api_error", "server_error"),
        ("vertex", whole([{"error": {"code": 429, "message": "Said."}}], 429), "rate_limit_error", "rate_limit"),
        ("vertex", whole({"error": {"code": 404, "message": "Said."}}, 404), "not_found_error", "bad_request"),
        ("vertex", whole({"type": "error", "error": {"type": "own", "message": "Said."}}, 529), "own", "server_error"),
    ],
)
def test_errors_come_in_anthropics_shape_with_their_status_and_wait(on, upstream, api, error, kind, outcome):
    gateway = on(api)
    error.headers["retry-after"] = "7"
    upstream.says(error)
    reply = gateway.post("hi", stream=True)
    assert reply.json() == {"type": "error", "error": {"type": kind, "message": "Said."}}
    assert (reply.status_code, reply.headers["retry-after"]) == (error.status, "7")
    assert gateway.metric("upstream_attempts_total", outcome=outcome) == 1


GOOGLE_ERROR = {"error": {"code": 429, "message": "Said.", "status": "RESOURCE_EXHAUSTED"}}
STARTED = event("message_start", message={"id": "msg_1", "role": "assistant", "content": [], "usage": {}})
SPEAKING = event("content_block_start", index=0, content_block={"type": "text", "text": "So"})


@pytest.mark.parametrize(
    "reply",
    [
        Raw([frame(GOOGLE_ERROR)]),
        Raw([STARTED, frame(GOOGLE_ERROR)]),
        Raw([STARTED, SPEAKING, frame(GOOGLE_ERROR)]),
        Raw([b"event: error\n" + frame(GOOGLE_ERROR)]),
        Raw([frame({"type": "error", "error": {"type": "rate_limit_error", "message": "Said."}})]),
        whole(GOOGLE_ERROR),
    ],
    ids=["first", "before content", "after content", "named", "only unnamed", "whole"],
)
def test_the_sdk_raises_googles_error_in_a_stream(on, upstream, reply):
    upstream.says(reply)
    with pytest.raises(anthropic.APIStatusError) as raised:
        list(on("vertex").pieces())
    assert raised.value.body["type"] == "error"
    assert raised.value.body["error"].items() >= {"type": "rate_limit_error", "message": "Said."}.items()


def test_an_error_that_quotes_the_signed_request_shows_no_secret(on, upstream, aws, caplog):
    upstream.says(lambda seen: aws_error(403, "InvalidSignatureException", f"It should have been {seen.headers}"))
    reply = on("bedrock", key=None).post("hi")
    shown = reply.text + str([vars(each) for each in caplog.records])
    assert (reply.status_code, "should have been" in reply.text) == (403, True)
    assert not [each for each in (KEY_ID, TOKEN, upstream.seen[0].headers["authorization"][-64:]) if each in shown]


@pytest.mark.parametrize("api", ["bedrock", "vertex"])
def test_a_cloud_with_no_list_of_models_shows_the_aliases(on, upstream, api):
    gateway = on(api, models={"claude": {"model": "m"}})
    assert [each.id for each in gateway.anthropic.models.list()] == ["claude"]
    assert (gateway.http.get("/v1/models/other").status_code, upstream.seen) == (404, [])


def test_a_recording_replays_with_no_credentials(on, upstream, aws, tmp_path, monkeypatch, capsys):
    log, stage = tmp_path / "audit.jsonl", {"use": "response_filter", "terms": ["there"]}
    gateway = on("bedrock", stage, key=None, secret="s", audit={"path": str(log), "traffic": True})
    assert gateway.ask("hi", True).content == "Hello [REDACTED]."
    eventually(lambda: log.exists() and '"traffic"' in log.read_text())
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setitem(sys.modules, "botocore", None)
    replay = ["replay", str(log), "--policy", str(gateway.policy), "--json"]
    assert (main(replay), capsys.readouterr().out) == (0, "")
    gateway.policy.write_text(gateway.policy.read_text().replace("there", "absent"))
    assert (main(replay), "response_filter" in capsys.readouterr().out, len(upstream.seen)) == (0, True, 1)


@pytest.mark.parametrize("api", SETTINGS)
def test_a_policys_tests_need_no_credentials_and_no_extra(write_policy, upstream, monkeypatch, api):
    for module in ("botocore", "google.auth", "azure.identity"):
        monkeypatch.setitem(sys.modules, module, None)
    policy = write_policy(main=options_for(api, upstream))
    with Gateway(policy) as gateway:
        assert gateway.ask("hi", stream=True).text == "ok"
        assert (gateway.model.seen[0].last, upstream.seen) == ("hi", [])
    with pytest.raises(PolicyError, match=rf"needs an api_key, or the extra handrail\[{api}\]"):
        Source(policy).load()


def test_a_key_needs_no_clouds_library(write_policy, upstream):
    upstream.says(cloud())
    program = """if True:
        import pathlib, sys, httpx2
        sys.modules.update(dict.fromkeys(["botocore", "google.auth", "azure"]))
        from handrail.policy.loading import Source
        from handrail.server.app import App
        from handrail.testing.running import BackgroundServer
        server = BackgroundServer(App(Source(pathlib.Path(sys.argv[1]))))
        body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "hi"}]}
        print(httpx2.post(f"{server.url}/v1/messages", json=body).text)
        server.stop()
    """
    policy = write_policy(main=options_for("bedrock", upstream, api_key="cloud-key"))
    done = subprocess.run([sys.executable, "-c", program, policy], capture_output=True, text=True)
    assert "event: message_stop" in done.stdout, done.stderr


def test_a_messages_client_reaches_azure_without_anthropics_headers(on, upstream, stream):
    gateway = on("azure")
    gateway.dialect = "messages"
    assert gateway.ask("hi", stream, headers={"anthropic-beta": "b"}).content == "Hello there."
    assert upstream.seen[0].path == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert not [name for name in upstream.seen[0].headers if name.startswith("anthropic-")]


def test_an_api_version_needs_no_quotes(tmp_path):
    (path := tmp_path / "p.yaml").write_text(
        "version: 1\nupstreams: {u: {api: azure, url: 'https://x.test', api_version: 2024-10-21}}"
    )
    assert Source(path).load().options.upstreams["u"].api_version == "2024-10-21"


def load(tmp_path, upstream, **source):
    (path := tmp_path / "p.yaml").write_text(yaml.dump({"version": 1, "upstreams": {"u": upstream}}))
    return Source(path, **source).load().options.upstreams["u"]


@pytest.mark.parametrize("region", ["global", "us", "eu", "europe-west1"])
def test_the_url_follows_from_the_region_as_in_the_sdks(tmp_path, closing, region):
    sdks = {
        "bedrock": closing(anthropic.AnthropicBedrock(aws_region=region, api_key="k")),
        "vertex": closing(anthropic.AnthropicVertex(region=region, project_id="p", access_token="k")),
    }
    for api, sdk in sdks.items():
        assert load(tmp_path, {"api": api, **SETTINGS[api], "region": region}).servers == [str(sdk.base_url).strip("/")]


@pytest.mark.parametrize(
    ("upstream", "said"),
    [
        ({"api": "bedrock"}, "needs 'region'"),
        ({"api": "vertex", "region": "eu"}, "needs 'project'"),
        ({"api": "azure"}, "needs a url"),
        ({"api": "bedrock", "region": "x.test/"}, "region: must be a plain name"),
        ({"api": "vertex", "region": "eu", "project": "../x"}, "project: must be a plain name"),
        ({"url": "http://x.test/v1", "api_version": "1"}, "'api_version', which means nothing to api: openai"),
        ({"api": "bedrock", "region": "eu", "speaks": ["chat"]}, "speaks 'chat', but api: bedrock has only messages"),
        ({"api": "anthropic", "url": "http://x.test/v1", "speaks": ["responses"]}, "speaks 'responses'"),
        ({"url": "http://x.test/v1", "api_key": "key", "forward_credentials": True}, "and not both"),
        ({"api": "bedrock", "region": "eu"}, "could spend its key"),
        ({"api": "azure", "url": "https://a.test/openai/deployments/m", "api_key": "k"}, "needs 'api_version'"),
    ],
)
def test_a_mistake_is_named_at_load(tmp_path, upstream, said):
    with pytest.raises(PolicyError, match=said):
        load(tmp_path, upstream, host="0.0.0.0")
