"""The list of models, Azure's paths, and vLLM's other routes."""

from urllib.parse import parse_qs, urlsplit

import openai
import pytest

from handrail.testing import failure, user
from handrail.testing.replies import whole

PII = {"use": "pii"}
KEYS = [{"name": "a", "key": "right"}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
BODIES = [
    ("/v1/rerank", {"query": "ann@x.org", "documents": ["a", {"text": "ann@x.org"}, "ann@x.org"]}),
    ("/v1/score", {"text_1": "ann@x.org", "text_2": ["ann@x.org"]}),
    ("/v1/score", {"queries": ["ann@x.org"], "documents": {"content": [{"type": "text", "text": "ann@x.org"}, IMAGE]}}),
    ("/tokenize", {"prompt": "ann@x.org"}),
    ("/tokenize", {"content": "ann@x.org"}),
    ("/tokenize", {"messages": [user("ann@x.org")]}),
]


def pages(seen):
    names, after = list("abcde"), parse_qs(urlsplit(seen.path).query).get("after_id")
    page = names[names.index(after[0]) + 1 if after else 0 :][:2]
    return {"data": [{"id": each} for each in page], "has_more": page[-1] != "e", "last_id": page[-1]}


@pytest.mark.parametrize(("settings", "listed"), [({}, "abcde"), ({"models": {"z": {}, "c": {}}}, "zcabde")])
def test_anthropics_pages_give_every_model_and_alias_once(serve, upstream, settings, listed):
    upstream.says(pages)
    gateway = serve(main={"api": "anthropic", "max_in_flight": 1}, **settings)
    assert [each.id for each in gateway.anthropic.models.list(limit=2)] == list(listed)


def test_a_list_that_never_ends_is_cut_and_a_failed_page_is_an_error(serve, upstream):
    gateway, page = serve(), {"data": [{"id": "a"}], "has_more": True, "last_id": "a"}
    upstream.says(page)
    assert ([each.id for each in gateway.anthropic.models.list()], len(upstream.seen)) == (["a"], 2)
    upstream.says(page, failure(500))
    assert gateway.http.get("/v1/models").status_code == 502


def test_one_model(serve, upstream):
    gateway = serve(models={"short": {"model": "long"}})
    assert (gateway.sdk.models.retrieve("short").id, gateway.anthropic.models.retrieve("short").id) == ("short",) * 2
    upstream.says({"id": "a?b"}, failure(404), {"data": [{"id": "org/m"}]}, failure(404), {"data": []})
    assert [gateway.sdk.models.retrieve(each).id for each in ("a?b", "org/m")] == ["a?b", "org/m"]
    assert [gateway.http.get(f"/v1/models/{each}").status_code for each in ("absent", "..%2Ffiles")] == [404, 400]
    assert [each.path for each in upstream.seen[::2]] == ["/v1/models/a%3Fb", "/v1/models", "/v1/models"]


@pytest.fixture
def azure(closing):
    def sdk(gateway, key="right", **options):
        options = {"api_key": key, "api_version": "2024-10-21", "max_retries": 0, **options}
        return closing(openai.AzureOpenAI(azure_endpoint=gateway.url, **options))

    return sdk


def test_azures_sdk_is_a_client(serve, upstream, azure):
    gateway = serve(PII, keys=KEYS, models={"gpt": {"model": "long"}}, unknown_models="deny")
    sdk, ask = azure(gateway), {"model": "gpt", "messages": [user("Mail ann@x.org")]}
    upstream.says(lambda seen: f"To {seen.placeholders[0]}.")
    chunks = sdk.chat.completions.create(**ask, stream=True)
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == "To ann@x.org."
    for each in (sdk, sdk.with_options(base_url=f"{gateway.url}/openai/v1")):
        assert each.responses.create(model="gpt", input="Mail ann@x.org").output_text == "To ann@x.org."
        assert [model.id for model in each.models.list()] == [each.models.retrieve("gpt").id] == ["gpt"]
    upstream.says("ok")
    assert sdk.embeddings.create(model="gpt", input="ann@x.org").data
    paths = ["/v1/chat/completions", "/v1/responses", "/v1/responses", "/v1/embeddings"]
    assert [(each.path, each.body["model"]) for each in upstream.seen] == [(path, "long") for path in paths]
    assert not [each for each in upstream.seen if "ann@" in each.text or "right" in str(each.headers)]
    with pytest.raises(openai.AuthenticationError):
        azure(gateway, "wrong").chat.completions.create(**ask)
    with pytest.raises(openai.NotFoundError, match="does not allow this model"):  # The path counts, as at Azure.
        azure(gateway, azure_deployment="other").chat.completions.create(**ask)


def test_an_azure_clients_own_key_is_forwarded_in_a_form_that_the_upstream_reads(serve, upstream, azure):
    upstream.says({"choices": [{"message": {"content": "ok"}}]})
    for main in ({}, {"api": "azure", "api_version": "ours", "forward_credentials": True}):
        azure(serve(main=main), "mine").chat.completions.create(model="m", messages=[user("hi")])
    plain, at_azure = upstream.seen
    assert (plain.path, plain.headers["authorization"]) == ("/v1/chat/completions", "Bearer mine")
    assert at_azure.path.endswith("/openai/deployments/m/chat/completions?api-version=ours")
    assert (at_azure.headers["api-key"], "authorization" in at_azure.headers) == ("mine", False)


def test_azures_paths_open_no_other_route(serve, upstream):
    gateway = serve(passthrough=["POST /v1/audio/speech"])
    for path in ("/openai/v1/files", "/openai/deployments/m/audio/speech", "/openai/admin/policy", "/openai/v1"):
        assert gateway.http.post(path, json={}).status_code == 404
    assert gateway.http.post("/openai/v1/audio/speech", json={}).status_code == 200
    assert [each.path for each in upstream.seen] == ["/v1/audio/speech"]


@pytest.mark.parametrize(("path", "body"), BODIES)
def test_vllms_routes_are_masked_and_need_a_key_and_a_listed_model(serve, upstream, path, body):
    stage = {**PII, "apply_to": ["user"], "media": "drop"}
    gateway = serve(stage, keys=KEYS, models={"m": {"model": "long"}}, unknown_models="deny")
    upstream.says(whole(answer := b'{"data": [{"score": 0.50}], "tokens": [1], "usage": {"total_tokens": 3}}'))

    def post(key, model):
        return gateway.http.post(path, json={"model": model, **body}, headers={"x-api-key": key})

    assert [post("wrong", "m").status_code, post("right", "other").status_code] == [401, 404]
    assert post("right", "m").content == answer
    (seen,) = upstream.seen
    assert (seen.path, seen.body["model"], len(seen.placeholders)) == (path, "long", str(body).count("@"))
    assert "AAAA" not in seen.text
    assert gateway.metric("tokens_total", type="input") == 3


@pytest.mark.parametrize("apply_to", [["input"], ["input", "output"]])
def test_reranked_documents_come_back_as_they_were_sent(serve, upstream, apply_to):
    documents = ["Mail ann@x.org", 'DB_PASSWORD=Zx81kQ4mw7\n{"to": "bo@x.org"}', "https://x.test/?u=cy@x.org ["]

    def ranked(seen):
        listed = enumerate(seen.body["documents"])
        return {"results": [{"index": at, "document": {"text": text}, "relevance_score": 0.5} for at, text in listed]}

    upstream.says(ranked)
    gateway = serve({**PII, "apply_to": apply_to}, {"use": "cache"}, {"use": "rate_limit", "tokens": 10000})
    for _ in range(2):
        reply = gateway.http.post("/v1/rerank", json={"model": "m", "query": "who", "documents": documents})
        assert [each["document"]["text"] for each in reply.json()["results"]] == documents
    assert [len(each.placeholders) for each in upstream.seen] == [4]


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [({}, 400, "needs a text in one of"), ({"text_1": "a", "text_2": [[1, 2]]}, 403, "text_2")],
)
def test_what_cannot_be_read_is_refused(serve, upstream, body, status, said):
    reply = serve(PII).http.post("/v1/score", json=body)
    assert (reply.status_code, said in reply.text, upstream.seen) == (status, True, [])


def test_a_policy_that_passes_these_routes_through_still_does(serve, upstream):
    listed = ["POST /v1/rerank", "/v1/score", "/tokenize", "GET /v1/models/*", "/openai/deployments/*/embeddings"]
    gateway, paths = serve(PII, passthrough=listed), [each.split()[-1].replace("*", "m") for each in listed]
    upstream.says({})
    for path in paths:
        gateway.http.request("GET" if "models" in path else "POST", f"{path}?a=b", content=b"ann@x.org")
    assert [(each.path, each.raw) for each in upstream.seen] == [(f"{path}?a=b", b"ann@x.org") for path in paths]
