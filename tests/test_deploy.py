"""Holds the dashboard, the alerts, Compose and the Kubernetes manifests to the product."""

import json
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from handrail.policy.loading import Source
from handrail.store.timeout import TIMEOUT
from handrail.testing import Say, failure, tool_use
from handrail.testing.replies import USAGE, Raw, whole

ROOT = Path(__file__).parent.parent
CLEAN_UP_SECONDS = 15  # What docs/reference/operations.md asks for, after drain_timeout.


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


COMPOSE = load("docker-compose.yml")["services"]
(SCRAPE,) = load("deploy/prometheus/prometheus.yml")["scrape_configs"]
ALERTS = [rule for group in load("deploy/prometheus/alerts.yml")["groups"] for rule in group["rules"]]
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/handrail.json").read_text())["panels"]
KUSTOMIZATION = load("deploy/kubernetes/kustomization.yaml")
MANIFESTS = {each["kind"]: each for each in (load(f"deploy/kubernetes/{name}") for name in KUSTOMIZATION["resources"])}
TEMPLATE = MANIFESTS["Deployment"]["spec"]["template"]
(CONTAINER,) = TEMPLATE["spec"]["containers"]

# Each with the text that shows its labels.
QUERIES = [(rule["expr"], rule["annotations"]["summary"]) for rule in ALERTS]
QUERIES += [(each["expr"], each.get("legendFormat", "")) for panel in PANELS for each in panel.get("targets", ())]
PROMQL = {"absent", "and", "by", "histogram_quantile", "increase", "or", "rate", "sum", "topk", "vector"}


@pytest.fixture
def exported(serve, upstream, dead_url):
    """The values of each label of each metric, after traffic with one of everything."""
    gateway = serve(
        {"use": "pii"},
        {"use": "tool_emulator"},
        {"use": "respond", "name": "trial", "text": "Hello.", "mode": "shadow"},
        {"use": "respond", "name": "faulty", "text": "Hello.", "when": "metadata.absent == 1", "on_error": "allow"},
        upstreams={
            "dead": {"url": dead_url, "breaker": {"failures": 1}},
            "slow": {"url": upstream.url, "timeout": 0.05},
        },
        models={name: {"upstream": name} for name in ("dead", "slow")},
        prices={"m": {"input": 1, "output": 1}},
    )
    choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    cached = whole({"choices": [choice], "usage": {**USAGE, "prompt_tokens_details": {"cached_tokens": 3}}})
    upstream.says(Say(calls=[tool_use("search")]), "Found.", cached, "ok", failure(500), failure(429))
    statuses = [gateway.post("I am ann@x.org", stream=stream).status_code for stream in (False, True, False, False)]
    upstream.says(Raw([], wait_before_headers=0.3))
    statuses += [gateway.post("Hello.", model=model).status_code for model in ("dead", "slow")]
    assert statuses == [200, 200, 500, 429, 502, 504]

    metrics = defaultdict(lambda: defaultdict(set, job={SCRAPE["job_name"]}, instance=set()))
    for family in text_string_to_metric_families(gateway.http.get("/metrics").text):
        for sample in family.samples:
            labels = metrics[sample.name]
            for label, value in sample.labels.items():
                labels[label].add(value)
    return {"up": metrics.default_factory(), **metrics}


def unknown_in(query, text, exported):
    grouped = {label for labels in re.findall(r"by \((.*?)\)", query) for label in labels.split(", ")}
    shown = set(re.findall(r"\{\{(?: \$labels\.)?(\w+) ?\}\}", text))
    unknown = shown - grouped if "sum" in query else set()
    selectors = re.findall(r"\b([a-z_]\w*)(?:\{(.*?)\})?", re.sub(r"by \(.*?\)|\[.*?\]", "", query))
    selectors = [(name, matchers) for name, matchers in selectors if name not in PROMQL]
    assert selectors, query
    for name, matchers in selectors:
        if name not in exported:
            unknown.add(name)
            continue
        unknown |= (grouped | shown) - exported[name].keys()
        for matcher in filter(None, matchers.split(", ")):
            label, is_pattern, wanted = re.fullmatch(r'(\w+)=(~?)"(.*)"', matcher).groups()
            for pattern in wanted.split("|") if is_pattern else [re.escape(wanted)]:
                if not any(re.fullmatch(pattern, value) for value in exported[name].get(label, ())):
                    unknown.add(f"{label}={pattern}")
    return unknown


def test_queries_name_only_what_handrail_exports(exported):
    assert {query: unknown for query, text in QUERIES if (unknown := unknown_in(query, text, exported))} == {}
    mistakes = 'sum by (modle) (rate(handrail_requests_total{status=~"200|7.."}[5m])) / sum(handrail_request_total)'
    expected = {"modle", "status=7..", "handrail_request_total", "route"}
    assert unknown_in(mistakes, "{{route}}", exported) == expected


def test_each_alert_has_a_row_in_the_docs_and_a_rule_test():
    rows = re.findall(
        r"^\| `(Handrail\w+)` \| (\w+) \|", (ROOT / "docs/reference/monitoring.md").read_text(), re.MULTILINE
    )
    assert rows == [(rule["alert"], rule["labels"]["severity"]) for rule in ALERTS]
    cases = [case for test in load("deploy/prometheus/alerts.test.yml")["tests"] for case in test["alert_rule_test"]]
    tested = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert tested == {(rule["alert"], fires) for rule in ALERTS for fires in (False, True)}


def test_compose_wires_its_services_together(monkeypatch):
    def source(service, path):
        """The file here that the container sees at that path."""
        mounts = (each.split(":")[:2] for each in COMPOSE[service]["volumes"])
        return next(ROOT / ours / Path(path).relative_to(at) for ours, at in mounts if Path(path).is_relative_to(at))

    def port(service):
        return int(COMPOSE[service]["ports"][0].rpartition(":")[2])

    prometheus = load(source("prometheus", "/etc/prometheus/prometheus.yml"))
    assert [source("prometheus", f"/etc/prometheus/{name}") for name in prometheus["rule_files"]] == [
        ROOT / "deploy/prometheus/alerts.yml"
    ]
    assert [(each["names"], each["port"]) for each in SCRAPE["dns_sd_configs"]] == [(["handrail"], port("handrail"))]

    (data,) = load(source("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml"))["datasources"]
    assert data["url"] == f"http://prometheus:{port('prometheus')}"
    assert data["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    (provider,) = load(source("grafana", "/etc/grafana/provisioning/dashboards/handrail.yml"))["providers"]
    home = COMPOSE["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert list(source("grafana", provider["options"]["path"]).iterdir()) == [source("grafana", home)]

    monkeypatch.setenv("HANDRAIL_SECRET", "for tests")
    flags = dict(each.split("=") for each in COMPOSE["handrail"]["command"][1:])
    options = Source(source("handrail", flags["--policy"]), host=flags["--host"]).load().options
    assert int(COMPOSE["handrail"]["stop_grace_period"].removesuffix("s")) >= options.drain_timeout + CLEAN_UP_SECONDS
    database, postgres = urlsplit(options.database), COMPOSE["postgres"]
    assert (database.hostname, database.username, database.path[1:]) == (
        "postgres",
        postgres["environment"]["POSTGRES_USER"],
        postgres["environment"]["POSTGRES_DB"],
    )
    on_its_network = {name for name, each in COMPOSE.items() if {*postgres["networks"]} & {*each.get("networks", ())}}
    assert on_its_network == {"handrail", "redis", "postgres"} and "ports" not in postgres, "it has no password"


def test_a_pod_loads_its_policy_and_has_time_to_drain(monkeypatch):
    flags = dict(each.split("=") for each in CONTAINER["args"][1:])
    path, (generated,) = Path(flags["--policy"]), KUSTOMIZATION["configMapGenerator"]
    (mount,) = (each for each in CONTAINER["volumeMounts"] if each["mountPath"] == str(path.parent))
    assert {"name": mount["name"], "configMap": {"name": generated["name"]}} in TEMPLATE["spec"]["volumes"]
    assert path.name in generated["files"]
    assert "subPath" not in mount and generated["options"]["disableNameSuffixHash"], "it would not reload"

    file, variables = ROOT / "deploy/kubernetes" / path.name, {each["name"] for each in CONTAINER["env"]}
    assert set(re.findall(r"\$\{(\w+)", file.read_text())) == variables
    urls = {"REDIS_URL": "redis://127.0.0.1/0", "DATABASE_URL": "postgresql://127.0.0.1/handrail"}
    for name in variables:
        assert f"--from-literal={name}=" in (ROOT / "docs/guides/deploying.md").read_text()
        monkeypatch.setenv(name, urls.get(name, "for tests"))
    options = Source(file, host=flags["--host"]).load().options

    pause = int(CONTAINER["lifecycle"]["preStop"]["exec"]["command"][1])
    assert TEMPLATE["spec"]["terminationGracePeriodSeconds"] >= pause + options.drain_timeout + CLEAN_UP_SECONDS
    assert int(CONTAINER["resources"]["limits"]["memory"].removesuffix("Mi")) << 20 > 4 * options.max_buffered


def test_probes_tell_a_dead_store_from_a_dead_pod(serve, dead_url):
    def statuses(gateway):
        paths = [CONTAINER[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")]
        paths.append(TEMPLATE["metadata"]["annotations"]["prometheus.io/path"])
        return [gateway.http.get(path).status_code for path in paths]

    assert statuses(serve()) == [200, 200, 200, 200]
    store = dead_url.replace("http", "redis").replace("v1", "0")
    assert statuses(serve(store=store, secret="a secret for tests")) == [200, 200, 503, 200]
    assert CONTAINER["readinessProbe"]["timeoutSeconds"] > TIMEOUT


def test_the_images_state_folder_can_be_written_under_a_read_only_root():
    image = (ROOT / "deploy/Dockerfile").read_text()
    volume = str(Path(re.search(r"HANDRAIL_STATE_DIR=(\S+)", image)[1]).parent)
    assert f"install -d -o 10001 -g 10001 {volume}\nVOLUME {volume}\n" in image
    assert {"name": "state", "mountPath": volume} in TEMPLATE["spec"]["containers"][0]["volumeMounts"]


def test_the_manifests_agree_with_each_other_and_the_image():
    (port,), dockerfile = CONTAINER["ports"], (ROOT / "deploy/Dockerfile").read_text()
    number, service = port["containerPort"], MANIFESTS["Service"]["spec"]
    assert f"--port={number}" in CONTAINER["args"] and f"EXPOSE {number}\n" in dockerfile
    assert TEMPLATE["metadata"]["annotations"]["prometheus.io/port"] == str(number)
    probed = {each["httpGet"]["port"] for key, each in CONTAINER.items() if key.endswith("Probe")}
    assert probed == {each["targetPort"] for each in service["ports"]} == {port["name"]}
    assert "USER {runAsUser}:{runAsGroup}\n".format(**TEMPLATE["spec"]["securityContext"]) in dockerfile

    selectors = [MANIFESTS[kind]["spec"]["selector"]["matchLabels"] for kind in ("Deployment", "PodDisruptionBudget")]
    assert [*selectors, service["selector"]] == [TEMPLATE["metadata"]["labels"]] * 3
    scaled = MANIFESTS["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert scaled["name"] == MANIFESTS[scaled["kind"]]["metadata"]["name"]
    assert [each["name"] for each in KUSTOMIZATION["images"]] == [CONTAINER["image"]]
