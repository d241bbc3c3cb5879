import json
import os
import shlex
import socket
from argparse import Namespace

from handrail.cli import CommandError
from handrail.policy.loading import DEFAULT_POLICY, Policy, Source
from handrail.policy.showing import without_secrets
from handrail.policy.upstream_options import check_upstream_url
from handrail.records.address import sqlite_file
from handrail.server import process
from handrail.store.local.folder import UnusableFolder, location, open_folder


def run(options: Namespace) -> None:
    if options.workers < 1:
        raise CommandError("--workers must be 1 or more.")
    source = Source(options.policy or DEFAULT_POLICY, checked_upstream(options.upstream), options.workers, options.host)
    policy = source.load()
    if policy.options.store == "local":
        open_state_folder()  # Here, so that the start stops before any worker has begun.
    with listen(options.host, options.port) as listener:
        banner = _banner(source, policy, options.host, listener.getsockname()[1])
        process.run(source, listener, lambda: print(banner, flush=True))


def checked_upstream(url: str | None) -> str | None:
    try:
        return url and check_upstream_url(url)
    except ValueError as error:
        raise CommandError(f"--upstream: {error}.") from None


def open_state_folder() -> None:
    try:
        open_folder(location())
    except UnusableFolder as error:
        raise CommandError(f"Handrail cannot start: {error}.") from None


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise CommandError(f"Cannot listen on {host}:{port}: {cause}. Try another --host or --port.") from None


def _banner(source: Source, policy: Policy, host: str, port: int) -> str:
    options = policy.options
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"
    shown = without_secrets(policy).get("upstreams", {})
    servers = {name: " ".join(each.get("urls") or [each.get("url") or each["api"]]) for name, each in shown.items()}
    upstreams = ", ".join(f"{name} ({urls})" for name, urls in servers.items())
    example = {
        "model": next(iter(options.models), "MODEL" if upstreams else "echo"),
        "messages": [{"role": "user", "content": "Write to ann@example.org or call 13800138000"}],
    }
    key = ' -H "Authorization: Bearer $OPENAI_API_KEY"' if upstreams or options.requires_key else ""
    store = {"local": f"local, in {location()}", "memory": "memory"}.get(options.store, "Redis")
    database = {"local": f"SQLite, in {location()}", "memory": "memory"}.get(options.database_url)
    database = database or sqlite_file(options.database_url) or "PostgreSQL"
    console = f"{url}/console" + f"#key={options.admin_key}" * (options.admin_key == source.fresh_admin_key)
    return f"""
Handrail is listening on {url}

  Policy    {"the packaged default" if source.path == DEFAULT_POLICY else source.path}
  Stages    {", ".join(stage.name for stage in policy.stages) or "none"}
  Upstream  {upstreams or "the built-in echo model, which answers with what a real one would be sent"}
  Store     {store}
  Database  {database}
  Console   {console if options.all_admins else "off, as the policy has no admin_key"}

Point your agent at it:

  export OPENAI_BASE_URL={url}/v1

Or try it:

  curl {url}/v1/chat/completions -H 'Content-Type: application/json'{key} \\
    -d {shlex.quote(json.dumps(example))}
"""
