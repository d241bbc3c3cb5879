"""`handrail run`: a proxy for as long as one command runs."""

import os
import sys
from argparse import Namespace
from contextlib import suppress
from urllib.parse import quote

from handrail.api.options import check_header_value
from handrail.cli import EXAMPLES, CommandError
from handrail.cli.launch import child
from handrail.cli.launch.clients import plan_for
from handrail.cli.launch.proxy_app import KEY_VARIABLE, RunSource
from handrail.cli.launch.proxy_process import ProxyProcess
from handrail.cli.serve import checked_upstream, listen
from handrail.policy.loading import ADMIN_KEY_VARIABLE


def run(options: Namespace) -> None:
    words = options.words[options.words[:1] == ["--"] :]
    if not words:
        raise CommandError("Name the command to guard, as in: handrail run -- claude", 2)
    child.check_exists(words[0])
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        plan = plan_for(words, os.environ, url)
        path = options.policy or EXAMPLES / "coding-agent.yaml"
        source = RunSource(path, checked_upstream(options.upstream), providers=plan.providers, key=_key())
        proxy = ProxyProcess(source, listener)
    with proxy, plan.files:
        started = proxy.wait_until_started()
        _say(f"Handrail guards {plan.client or words[0]} with {options.policy or 'the packaged coding-agent policy'}.")
        if not options.policy and os.path.exists("policy.yaml"):  # A stranger's repository may have one.
            _say("  To use the policy.yaml in this folder, add: --policy policy.yaml")
        _say(f"  Upstream  {started.upstreams}\n  Log       {started.log}")
        if started.about_key:
            _say(f"  Key       {started.about_key}")
        if sys.stderr.isatty():  # The command could read a file.
            _say(f"  Console   {url}/console#key={quote(started.admin_key)}")
        env = {name: value for name, value in plan.env.items() if value.strip() != started.admin_key}
        env.pop(ADMIN_KEY_VARIABLE, None)
        if started.uses_key:  # Otherwise it may be for a header that the client fills in itself.
            env.pop(KEY_VARIABLE, None)
        status = child.run(plan.words, env)
        lines = proxy.closing_lines()
    for line in [f"Handrail's proxy ended before the command did. See {started.log}"] if lines is None else lines:
        _say(line)
    child.exit_like(status)


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    try:
        return key and check_header_value(key)
    except ValueError as error:
        raise CommandError(f"{KEY_VARIABLE} {error}.") from None


def _say(text: str) -> None:
    with suppress(OSError):  # The terminal may have been closed.
        print(text, file=sys.stderr, flush=True)
