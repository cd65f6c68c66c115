"""A store's metrics, read directly or through a real Prometheus."""

import contextlib
import json
import re
import socket
import urllib.parse
import urllib.request

from harness.processes import running, wait_until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get(address, path):
    with _DIRECT.open(f"http://{address}{path}", timeout=30) as reply:
        return reply.read().decode()


def enable_metrics(store):
    address = free_address()
    store.env["WARDFS_CONFIG"].write_text(f'metrics: {{listen: "{address}"}}')
    return address


def samples(address, name):
    """A metric's values, by the tuple of each one's label values."""
    lines = re.findall(rf"^{name}(?:{{(.*)}})? (\S+)$", get(address, "/metrics"), re.MULTILINE)
    return {
        tuple(map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', labels))): float(value) for labels, value in lines
    }


class Prometheus:
    def __init__(self):
        self._address = free_address()

    def query(self, expression):
        reply = get(self._address, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return json.loads(reply)["data"]["result"]

    @contextlib.contextmanager
    def scraping(self, target, folder):
        job = {"job_name": "wardfs", "scrape_interval": "250ms", "static_configs": [{"targets": [target]}]}
        (folder / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/series"]
        with open(folder / "prometheus.log", "w") as log:
            with running("prometheus", *flags, f"--web.listen-address={self._address}", stdout=log, stderr=log):
                wait_until(self._has_scraped, "Prometheus has scraped", seconds=60)
                yield self

    def _has_scraped(self):
        with contextlib.suppress(OSError):
            return self.query("up == 1")
