import json
import os
import shlex
import socket
from argparse import Namespace

from handrail.cli import CommandError
from handrail.policy.loading import DEFAULT_POLICY, Policy, Source
from handrail.policy.showing import without_secrets
from handrail.policy.upstream_options import check_upstream_url
from handrail.policy.upstreams import routing_of
from handrail.records.address import sqlite_file
from handrail.server import process
from handrail.stages.limits.budget import Budget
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


def _example_model(policy: Policy) -> str:
    """A name for the banner's request. A budget of cost refuses a model with no price; `echo` answers to any name."""
    options = policy.options
    names = list(options.models) or ["MODEL" if options.upstreams else "echo"]
    if any(isinstance(each, Budget) and each.cost is not None and each.mode == "enforce" for each in policy.all_stages):
        routing = routing_of(options)
        allowed = [*names, *options.prices] if routing.pass_unknown else names
        return next((name for name in allowed if routing.resolve(name).price), names[0])
    return names[0]


def _banner(source: Source, policy: Policy, host: str, port: int) -> str:
    options = policy.options
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"
    shown = without_secrets(policy).get("upstreams", {})
    servers = {name: " ".join(each.get("urls") or [each.get("url") or each["api"]]) for name, each in shown.items()}
    upstreams = ", ".join(f"{name} ({urls})" for name, urls in servers.items())
    example = {
        "model": _example_model(policy),
        "messages": [{"role": "user", "content": "Write to ann@example.org or call 13800138000"}],
    }
    key = ' -H "Authorization: Bearer $OPENAI_API_KEY"' if upstreams or options.requires_key else ""
    session = " -H 'X-Session-Id: example'" if options.sessions.require else ""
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

  curl {url}/v1/chat/completions -H 'Content-Type: application/json'{key}{session} \\
    -d {shlex.quote(json.dumps(example))}
"""
