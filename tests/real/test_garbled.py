"""How often the small model garbles a placeholder, and how many of those are restored all the same."""

import json
import re
from collections import Counter
from itertools import product

import httpx2

from handrail.testing.scripted import PLACEHOLDER

FACTS = {
    "email": [f"{name}@example.org" for name in ("ann.lee", "kim", "r.okafor", "li.wei")],
    "phone": [f"+1 415 555 01{number}" for number in (23, 47, 68, 91)],
    "password": [f"Falcon{number}x7" for number in (42, 57, 63, 88)],
}
SAVE = {"name": "save", "parameters": {"type": "object", "properties": {"value": {"type": "string"}}}}
TASKS = [
    ("{kind}: {value}\nWhat is my {kind}? Answer in one short sentence.", {}),
    ("{kind}: {value}\nWrite this as one line of JSON, and nothing else.", {}),
    ("{kind}: {value}\nWrite one shell command that echoes this {kind}, and nothing else.", {}),
    ("{kind}: {value}\nCall save with this {kind}.", {"tools": [{"type": "function", "function": SAVE}]}),
]


def copy_of(placeholder, text):
    """Judged apart from the product: an attempt has four characters in a row of the code."""
    if placeholder in text:
        return "exact"
    code = placeholder[-9:-1]
    return "garbled" if any(code[at : at + 4] in text.lower() for at in range(5)) else "absent"


def test_garbled_placeholders_before_and_after_repair(serve, upstream, llama):
    gateway, counts, replies = serve({"use": "pii"}, secret="fixed"), Counter(), []

    def relay(seen):
        url = f"{llama.direct_url}/chat/completions"
        replies.append(httpx2.post(url, json=seen.body, timeout=300, trust_env=False).raise_for_status().json())
        return replies[-1]

    facts = [(kind, value) for kind, values in FACTS.items() for value in values]
    for seed, ((kind, value), (task, options)) in enumerate(product(facts, TASKS)):
        upstream.seen.clear()
        upstream.says(relay, "The call was withheld.")
        prompt = task.format(kind=kind, value=value)
        got = gateway.post(prompt, temperature=0.7, seed=seed, max_tokens=48, **options).json()["choices"][0]["message"]
        [placeholder] = PLACEHOLDER.findall(upstream.seen[0].text)
        written, got = json.dumps(replies[-1]["choices"][0]["message"]), json.dumps(got)
        copy = copy_of(placeholder, written)
        outcome = "withheld" if len(upstream.seen) > 1 else "restored" if value in got else "not restored"
        counts[copy, outcome] += 1
        if copy != "exact":
            print(f"\n{placeholder} {copy}, {outcome}: {re.sub(r'^.*?content.: ', '', written)[:200]}", end="")
    print("", *(f"{count:3} {copy}, {outcome}" for (copy, outcome), count in sorted(counts.items())), sep="\n")
    assert counts["exact", "restored"] > 0
    assert counts["exact", "not restored"] == 0
    assert counts["garbled", "restored"] > 0
