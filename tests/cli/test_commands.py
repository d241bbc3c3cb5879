import io
import json
import os
import socket
import subprocess
import sys

import jsonschema
import pytest

from handrail.cli import main
from handrail.policy.loading import DEFAULT_POLICY
from handrail.testing.scripted import PLACEHOLDER


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_with_no_arguments_the_banners_curl_shows_masking(spawn):
    gateway = spawn()
    assert "echo model" in gateway.output
    assert f"export OPENAI_BASE_URL={gateway.url}/v1" in gateway.output
    curl = gateway.output[gateway.output.index("curl ") :]
    reply = json.loads(subprocess.run(["sh", "-c", curl], capture_output=True, check=True).stdout)
    assert PLACEHOLDER.sub("…", reply["choices"][0]["message"]["content"]).endswith("user: Write to … or call …")

    assert PLACEHOLDER.search(gateway.ask("ann@x.org", stream=True).content)
    assert PLACEHOLDER.search(gateway.sdk.completions.create(model="echo", prompt="ann@x.org").choices[0].text)
    assert len(gateway.sdk.embeddings.create(model="echo", input=["a", "b"]).data) == 2
    assert [model.id for model in gateway.sdk.models.list()] == ["echo"]


PRICE = {"input": 1, "output": 1}
BUDGET = {"use": "budget", "cost": 5}


@pytest.mark.parametrize(
    "settings",
    [
        {"stages": [BUDGET], "prices": {"big": PRICE}},
        {"stages": [{**BUDGET, "when": "true"}], "prices": {"big": PRICE}, "models": {"a": {}, "b": {"model": "big"}}},
        {"sessions": {"require": True}},
    ],
    ids=["budget", "budget and aliases", "session required"],
)
def test_the_policy_accepts_the_banners_curl(spawn, tmp_path, settings):
    policy = tmp_path / "policy.yaml"
    policy.write_text(json.dumps({"version": 1, **settings}))
    output = spawn("--policy", policy).output
    reply = subprocess.run(["sh", "-c", output[output.index("curl ") :]], capture_output=True, check=True).stdout
    assert b"[echo]" in reply


def test_upstream_flag_gets_no_key_or_trust_meant_for_another(spawn, write_policy, backup):
    policy = write_policy({"use": "pii"}, main={"api_key": "for main", "trusted": True})
    gateway = spawn("--policy", policy, "--upstream", backup.url)
    assert gateway.ask("ann@x.org").content == "from the backup"
    assert (backup.seen[0].headers["authorization"], len(backup.seen[0].placeholders)) == ("Bearer k", 1)
    assert "echo" not in gateway.output


def test_serve_says_why_it_cannot_start(run, write_policy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["--policy", write_policy(store="memory"), "--workers", 2], "limits would not hold"),
            (["--workers", 0], "1 or more"),
            (["--upstream", "localhost:8000"], "--upstream: must be an http or https URL"),
            (["--policy", "no-such.yaml"], "no-such.yaml: cannot be read: No such file"),
            (["--policy", write_policy({"use": "pi"})], "did you mean 'pii'?"),
            ([], "already in use"),
        ]:
            status, _, error = run("serve", "--port", taken.getsockname()[1], *arguments)
            assert (status, cause in error) == (1, True), error


def test_what_the_terminal_cannot_show_is_escaped(write_policy, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["check", str(write_policy({"use": "pii", "name": "é好"}))]) == 0
    assert "1. é\\u597d (pii;" in sys.stdout.buffer.getvalue().decode("cp1252")


@pytest.mark.parametrize("arguments", [["schema"], ["check", DEFAULT_POLICY]], ids=["long", "short"])
def test_a_reader_that_has_left_is_no_crash(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = subprocess.run([sys.executable, "-m", "handrail", *arguments], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_check_prints_the_effective_order(run, write_policy):
    status, output, _ = run("check", write_policy({"use": "pii"}, {"use": "retry", "mode": "shadow"}))
    assert (status, output.splitlines()[2:]) == (0, ["  1. retry (shadow)", "  2. pii (on every attempt)"])


def test_check_lists_every_problem(run, write_policy):
    status, _, error = run("check", write_policy({"use": "pi"}, {"use": "retry", "atempts": 1}, stor="memory"))
    assert (status, len(error.splitlines())) == (1, 3)


@pytest.mark.parametrize("command", [["check"], ["scan", "--policy"]])
def test_the_default_entities_do_not_import_presidio(write_policy, command):
    script = "import sys; from handrail.cli import main; sys.exit(main(sys.argv[1:]) or 'spacy' in sys.modules)"
    arguments = [sys.executable, "-c", script, *command, write_policy({"use": "pii"})]
    assert subprocess.run(arguments, input=b"ann@example.org, 536-90-4399").returncode == 0


def test_scan_shows_what_the_model_would_get(run, write_policy, serve, upstream):
    text = "请发给ann@x.org\r\nPhone: 467 3395, again 467 3395\r\n"
    status, output, _ = run(
        "scan", "--policy", write_policy({"use": "pii"}, secret="s"), stdin=text.encode("utf-8-sig")
    )
    serve({"use": "pii"}, secret="s").post(text, {"authorization": ""})
    assert (status, output, len(upstream.seen[0].placeholders)) == (0, upstream.seen[0].last, 3)


def test_scan_jsonl_gives_offsets_in_code_points(run):
    lines = ['\ufeff{"text": "🎉🎉 ann@x.org"}', "", '{"text": "\\ud83d 13800138000"}', '{"text": ""}']
    status, output, _ = run("scan", "--jsonl", stdin="\r\n".join(lines).encode())
    assert (status, [json.loads(line)["spans"] for line in output.splitlines()]) == (
        0,
        [[{"start": 3, "end": 12, "type": "EMAIL_ADDRESS"}], [{"start": 2, "end": 13, "type": "PHONE_NUMBER"}], []],
    )


@pytest.mark.parametrize(
    ("flags", "stdin", "cause"),
    [
        ([], b"\xff", "not UTF-8"),
        (["--jsonl"], b'{"text": ""}\n{', "Line 2 is not JSON"),
        (["--jsonl"], b"[]", '"text"'),
    ],
)
def test_scan_names_bad_input(run, flags, stdin, cause):
    status, _, error = run("scan", *flags, stdin=stdin)
    assert (status, cause in error) == (1, True)


def test_the_schema_catches_typos(run):
    validator = jsonschema.Draft202012Validator(json.loads(run("schema")[1]))
    validator.check_schema(validator.schema)
    assert validator.is_valid({"version": 1, "stages": [{"use": "retry", "backoff": "1s", "errors": [429]}]})
    for stage in ({"use": "retri"}, {"use": "retry", "atempts": 1}, {"use": "pii", "action": "hide"}):
        assert not validator.is_valid({"version": 1, "stages": [stage]})
