"""The compose file and the Kubernetes manifest agree with the server's settings."""

import re

import pytest
import yaml

from fitline.settings import Settings
from tests.servers import ROOT

DEPLOY = ROOT / "deploy"


@pytest.mark.parametrize("file", [ROOT / "Dockerfile", *DEPLOY.iterdir()], ids=lambda f: f.name)
def test_each_variable_is_a_setting(file):
    named = {name.lower() for name in re.findall(r"FITLINE_(\w+)", file.read_text())}
    assert named
    assert named <= set(Settings.model_fields)


def time_to_stop(environment):
    lame_duck = int(environment["FITLINE_LAME_DUCK_SECONDS"])
    return lame_duck + Settings.model_fields["drain_seconds"].default


def test_compose_trusts_its_nginx_and_waits_for_the_drain():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    nginx = services["nginx"]["networks"]["default"]["ipv4_address"]
    upstreams = re.findall(r"server ([\w-]+):8000", (DEPLOY / "nginx.conf").read_text())
    assert len(upstreams) == 2
    for replica in map(services.get, upstreams):
        assert replica["environment"]["FITLINE_TRUSTED_PROXIES"] == nginx
        assert int(replica["stop_grace_period"][:-1]) > time_to_stop(replica["environment"])


def test_kubernetes_probes_real_paths_and_waits_for_the_drain(server):
    deployment, *_ = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    environment = {each["name"]: each["value"] for each in container["env"]}
    assert pod["terminationGracePeriodSeconds"] > time_to_stop(environment)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.http.get(container[probe]["httpGet"]["path"]).status_code == 200
