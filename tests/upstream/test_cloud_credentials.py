"""The clouds' own libraries get tokens from a scripted server, which is behind a forward proxy."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from handrail.testing import failure
from handrail.testing.replies import Raw, whole
from tests.support.gateway import eventually
from tests.upstream.clouds import SECRET, SETTINGS, cloud, is_signed, options_for


@pytest.fixture(scope="module")
def private_key():
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*forms).decode()


@pytest.fixture(params=SETTINGS)
def api(request):
    return request.param


@pytest.fixture
def gateway(api, serve, upstream, backup, proxy, private_key, tmp_path, monkeypatch):
    """`backup` hands out the tokens."""
    proxy.hosts["login.test"] = backup.url
    (identity := tmp_path / "identity").write_text("a workload's identity")
    account = {"type": "service_account", "project_id": "p", "client_email": "a@p.test", "private_key": private_key}
    (tmp_path / "GOOGLE_APPLICATION_CREDENTIALS").write_text(
        json.dumps({**account, "token_uri": "https://login.test/token"})
    )
    variables = {
        "AWS_WEB_IDENTITY_TOKEN_FILE": identity,
        "AWS_ROLE_ARN": "arn:aws:iam::000000000000:role/made-up",
        "AWS_ENDPOINT_URL_STS": "https://login.test",
        "AZURE_FEDERATED_TOKEN_FILE": identity,
        "AZURE_AUTHORITY_HOST": "https://login.test",
        "AZURE_CLIENT_ID": "client",
        "AZURE_TENANT_ID": "tenant",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    upstream.says(cloud())
    gateway = serve(main=options_for(api, upstream))
    gateway.dialect = "chat" if api == "azure" else "messages"
    return gateway


def granted(api, token, seconds=3600):
    if api != "bedrock":
        return whole({"access_token": token, "token_type": "Bearer", "expires_in": seconds})
    ends = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    fields = {"AccessKeyId": "made-up-id", "SecretAccessKey": SECRET, "SessionToken": token, "Expiration": ends}
    credentials = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
    result = (
        f"<AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials></AssumeRoleWithWebIdentityResult>"
    )
    return whole(f"<Response>{result}</Response>".encode())


def token_in(seen):
    return seen.headers.get("x-amz-security-token") or seen.headers["authorization"].removeprefix("Bearer ")


def test_one_token_serves_all_and_nothing_else_waits_for_it(api, gateway, upstream, backup, proxy):
    gate, answer = Event(), granted(api, "first-token")
    backup.says(Raw([gate, *answer.steps], headers=answer.headers))
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(gateway.post, "hi") for _ in range(4)]
        try:
            eventually(lambda: backup.seen and gateway.metric("requests_in_flight") == 4, 10)
        finally:
            gate.set()
    assert [each.result().status_code for each in calls] + [gateway.post("hi").status_code] == [200] * 5
    assert (set(map(token_in, upstream.seen)), len(backup.seen)) == ({"first-token"}, 1)
    assert proxy.seen == [("CONNECT", "login.test")]
    assert api != "bedrock" or all(map(is_signed, upstream.seen))


def test_a_token_at_its_end_is_renewed_and_no_error_shows_it(api, gateway, upstream, backup):
    # Azure's library keeps a token for half a minute, unless it has expired. botocore refuses one that has.
    backup.says(granted(api, "first-token", 0 if api == "azure" else 100), granted(api, "second-token"))
    upstream.says(lambda seen: failure(401, f"Not {token_in(seen)}."))
    assert gateway.post("hi").json()["error"]["message"] == "Not [REDACTED]."
    assert gateway.post("hi").json()["error"]["message"] == "Not [REDACTED]."
    assert token_in(upstream.seen[-1]) == "second-token"


def test_no_credentials_is_an_error_that_names_it_and_passes(api, gateway, upstream, backup):
    backup.says(whole({"error": "invalid_grant", "error_description": "quoted-secret"}, 400))
    reply = gateway.post("hi")
    assert (reply.status_code, "its cloud gave no credentials" in reply.text) == (502, True)
    assert ("quoted-secret" in reply.text, upstream.seen) == (False, [])
    backup.says(granted(api, "first-token"))
    assert gateway.post("hi").status_code == 200
