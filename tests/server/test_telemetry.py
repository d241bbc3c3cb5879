import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from handrail.telemetry.metrics import MAX_MODEL_LABELS
from handrail.testing import failure, user
from handrail.testing.replies import DONE, Raw, chunk, frame
from tests.support.gateway import eventually


def test_the_metrics_count_what_happened(serve, upstream):
    gateway = serve({"use": "pii"}, {"use": "respond", "name": "canned", "text": "x", "when": "user_text == 'hi'"})
    running_totals = [frame({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": n}}) for n in (1, 2)]
    upstream.says("ok", Raw([chunk({"content": "a"}, "stop"), *running_totals, DONE]), failure(429))
    for text, stream in (("ann@x.org", False), ("b", True), ("c", False), ("hi", False)):
        gateway.post(text, stream=stream)
    assert gateway.metric("requests_total", route="chat", model="m", status="200") == 3
    assert gateway.metric("requests_total", route="chat", model="m", status="429") == 1
    assert gateway.decided("canned", "respond") == gateway.decided("pii", "pseudonymize") == 1
    assert gateway.metric("pii_entities_total", entity="EMAIL_ADDRESS") == 1
    assert {each.labels["outcome"]: each.value for each in gateway.samples("upstream_attempts_total")} == {
        "ok": 2,
        "rate_limit": 1,
    }
    assert {each.labels["type"]: each.value for each in gateway.samples("tokens_total")} == {"input": 14, "output": 7}
    timings = ("request_duration", "overhead", "time_to_first_token")
    assert [gateway.metric(f"{name}_seconds_count") for name in timings] == [4, 4, 1]


def test_waiting_for_the_upstream_is_not_overhead(serve, upstream):
    upstream.says(Raw([0.2, chunk({"content": "a"}), 0.2, chunk({}, "stop")]))
    gateway = serve()
    gateway.post("hi", stream=True)
    assert gateway.metric("request_duration_seconds_sum") - gateway.metric("overhead_seconds_sum") > 0.25


def test_labels_are_bounded_and_junk_does_not_crowd_out_real_models(serve, upstream):
    gateway = serve(models={"alias": {}})
    upstream.says(lambda seen: failure(404) if "junk" in seen.body["model"] else "ok")
    for number in range(150):
        gateway.post("hi", model=f"junk-{number}")
        gateway.http.get(f"/path-{number}")
    for model in ["real", *(f"fresh-{number}" for number in range(100)), "alias"]:
        gateway.post("hi", model=model)
    samples = gateway.samples("requests_total")
    assert {"real", "alias", "other"} <= {sample.labels["model"] for sample in samples}
    assert len(samples) <= MAX_MODEL_LABELS + 4


@pytest.mark.parametrize(
    "stages", [[], [{"use": "pii"}], [{"use": "pii", "mode": "shadow"}]], ids=["absent", "on", "shadow"]
)
def test_no_log_or_metric_holds_raw_text(serve, upstream, caplog, stages):
    caplog.set_level(logging.DEBUG)
    gateway = serve(*stages, {"use": "respond", "text": "x", "when": "metadata[user] == 1", "on_error": "allow"})
    upstream.says(lambda seen: failure(400, seen.text), "ok")
    for value in ("ann@x.org", "4111111111111111", "536-90-4399"):
        gateway.post(value, {"x-session-id": value, "authorization": value}, model=value, user=value)
        gateway.http.post(f"/v1/{value}?q={value}")
        gateway.http.post("/v1/chat/completions", content=value)
    eventually(lambda: sum(record.msg == "request" for record in caplog.records) == 9)
    clients = ("httpx2", "httpcore2", "aiohttp.server")
    logged = [
        (each.getMessage(), getattr(each, "fields", "")) for each in caplog.records if not each.name.startswith(clients)
    ]
    everything = str(logged) + gateway.http.get("/metrics").text
    assert not [value for value in ("ann@x", "4111111111111111", "536-90") if value in everything]


def test_one_json_line_a_request(spawn, write_policy):
    gateway = spawn("--policy", write_policy({"use": "pii"}, keys=[{"name": "bot", "key": "k"}]))
    request_id = gateway.post("private words to ann@x.org").headers["x-handrail-request-id"]
    (line,) = eventually(lambda: [json.loads(each) for each in gateway.output.splitlines() if request_id in each])
    assert line.items() >= {"event": "request", "route": "chat", "model": "m", "status": 200, "key": "bot"}.items()
    assert line["decisions"] == [{"stage": "pii", "action": "pseudonymize", "mode": "enforce", "count": 1}]
    assert "private" not in gateway.output


def test_workers_share_metrics_limits_and_reloads(spawn, write_policy, upstream, on_redis):
    policy = write_policy({"use": "model_call_limit", "per_session": 5}, **on_redis)
    gateway = spawn("--policy", policy, "--workers", 2)
    eventually(lambda: gateway.output.count('"worker_started"') == 2, 120)

    def on_a_new_connection(method, path, **options):
        return httpx2.request(method, gateway.url + path, trust_env=False, verify=False, timeout=60, **options)

    call = {"json": {"model": "m", "messages": [user("hi")]}, "headers": {"x-session-id": "s"}}
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda _: on_a_new_connection("POST", "/v1/chat/completions", **call), range(100)))
    assert len(upstream.seen) == 5
    for _ in range(10):
        assert (
            'handrail_requests_total{model="m",route="chat",status="200"} 100.0'
            in on_a_new_connection("GET", "/metrics").text
        )
    policy.write_text(policy.read_text().replace("per_session: 5", "per_session: 6"))
    eventually(lambda: gateway.metric("policy_reloads_total", result="ok") == 2)


def test_a_log_line_with_nowhere_to_go_is_dropped():
    script = "from handrail.telemetry import log; log.configure(); log.info('lost'); print('went on')"
    done = subprocess.run(["sh", "-c", '"$0" -c "$1" 2>&-', sys.executable, script], capture_output=True)
    assert done.stdout == b"went on\n"
