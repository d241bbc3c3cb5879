"""The clouds, with what real clients send and what operators paste."""

import openai
import pytest

from handrail.testing import user
from tests.support.gateway import eventually
from tests.upstream.clouds import aws_error, cloud, is_signed, options_for

claude_clouds = pytest.mark.parametrize("api", ["bedrock", "vertex"])
SCOPE_BETA = "prompt-caching-scope-2026-01-05"
MARK = {"type": "ephemeral", "ttl": "1h"}


def betas_in(seen):
    return seen.body.get("anthropic_beta") or seen.headers["anthropic-beta"].split(",")


def marked(mark):
    block = {"type": "text", "text": "hi", "cache_control": mark}
    tool = {"name": "f", "input_schema": {"type": "object", "cache_control": {"scope": "own"}}, "cache_control": mark}
    return {"system": [block], "tools": [tool], "messages": [user([block])]}


@claude_clouds
def test_a_fallback_to_a_cloud_leaves_out_what_only_anthropic_takes(serve, upstream, backup, api):
    gateway = serve(
        {"use": "fallback", "models": ["spare"]},
        main={"api": "anthropic"},
        upstreams={"cloud": options_for(api, backup, api_key="cloud-key")},
        models={"spare": {"upstream": "cloud"}},
    )
    upstream.says(aws_error(529, "Overloaded", "Busy."))
    backup.says(cloud())
    betas = ["claude-code-20250219", SCOPE_BETA, "redact-thinking-2026-02-12", "advanced-tool-use-2025-11-20", "new"]
    body = marked({**MARK, "scope": "global"})
    gateway.anthropic.beta.messages.create(model="m", max_tokens=9, betas=betas, **body)
    assert (betas_in(upstream.seen[0]), upstream.seen[0].body["system"]) == (betas, body["system"])
    assert betas_in(backup.seen[0]) == ["claude-code-20250219", "tool-search-tool-2025-10-19", "new"]
    assert {name: backup.seen[0].body[name] for name in body} == marked(MARK)


@claude_clouds
def test_a_beta_that_the_policy_names_is_sent_whatever_it_is(serve, upstream, api):
    upstream.says(cloud())
    gateway = serve(main=options_for(api, upstream, api_key="cloud-key", headers={"anthropic-beta": SCOPE_BETA}))
    gateway.anthropic.messages.create(model="m", max_tokens=9, **(body := marked({**MARK, "scope": "global"})))
    assert (betas_in(upstream.seen[0]), upstream.seen[0].body["system"]) == ([SCOPE_BETA], body["system"])


def test_credentials_that_were_replaced_in_their_file_are_read_after_a_refusal(serve, upstream, tmp_path):
    def sign_in(secret):
        text = f"[default]\naws_access_key_id = made-up\naws_secret_access_key = {secret}\n"
        (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text(text)

    sign_in("first")
    upstream.says(cloud())
    gateway = serve(main=options_for("bedrock", upstream))
    assert gateway.post("hi").status_code == 200
    sign_in("second")
    expired = aws_error(403, "ExpiredTokenException", "Expired.")
    upstream.says(lambda seen: cloud()(seen) if is_signed(seen, "second") else expired)
    eventually(lambda: gateway.post("hi").status_code == 200)


@pytest.mark.parametrize(
    ("pasted", "path"),
    [
        ("/openai/responses?api-version=1", "/openai/deployments/m/embeddings?api-version=1"),
        ("/openai/v1/responses", "/openai/v1/embeddings"),
        ("/openai/deployments/ada/embeddings?api-version=1", "/openai/deployments/ada/embeddings?api-version=1"),
        ("/openai/deployments/embeddings?api-version=1", "/openai/deployments/embeddings/embeddings?api-version=1"),
    ],
)
def test_azure_takes_the_url_that_its_portal_shows(serve, upstream, pasted, path):
    upstream.says(cloud())
    gateway = serve(main={"api": "azure", "url": upstream.url.removesuffix("/v1") + pasted, "api_key": "cloud-key"})
    gateway.sdk.embeddings.create(model="m", input="Hi", encoding_format="float")
    assert upstream.seen[0].path == path


def test_a_form_goes_to_the_deployment_that_azures_sdk_would_call(serve, upstream, closing):
    upstream.says({"text": "Heard."})
    options = options_for("azure", upstream, api_key="cloud-key")
    gateway = serve(main=options, passthrough=["POST /v1/audio/*", "POST /v1/images/edits"])
    own = openai.AzureOpenAI(azure_endpoint=options["url"], api_version=options["api_version"], api_key="cloud-key")
    for call in (
        lambda sdk: sdk.audio.transcriptions.create(model="my whisper", file=("a.wav", b"\xff")),
        lambda sdk: sdk.audio.translations.create(model="whisper", file=("a.wav", b"\xff")),
        lambda sdk: sdk.images.edit(model="painter", prompt="Blue.", image=("a.png", b"\xff")),
    ):
        call(closing(own))
        call(gateway.sdk)
        assert upstream.seen[-1].path == upstream.seen[-2].path
