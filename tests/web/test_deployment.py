"""The manual's systemd unit and nginx, run as they are written; and uploads that are costly."""

import configparser
import contextlib
import io
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import requests
from PIL import Image

from benchmarks.servers import gunicorn
from tests.waiting import wait_for

DOCS = Path(__file__).parents[2] / "docs"
UNIT = (DOCS / "deployment" / "lookalike.service").read_text()
READ, WRITE = {"Authorization": "Bearer reader"}, {"Authorization": "Bearer writer"}


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(command, port, **options):
    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as process:
        try:
            wait_for(listens)
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """The port of the unit's command, with its index moved to a scratch folder."""
    state, port = tmp_path_factory.mktemp("state"), free_port()
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(UNIT.replace("8000", str(port)).replace("--workers 4", "--workers 2"))
    _, *arguments = shlex.split(unit["Service"]["ExecStart"].replace("$FOLDERS", ""))
    settings = {
        "LOOKALIKE_INDEX": str(state / "index"),
        "LOOKALIKE_TOKEN": "reader",
        "LOOKALIKE_WRITE_TOKEN": "writer",
    }
    with running([sys.executable, "-m", "indexer", *arguments], port, env=os.environ | settings):
        yield port


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    """The address of nginx in front of the service, and the certificate to trust."""
    nginx, openssl = program("nginx"), program("openssl")
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    subject = "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout photos.key"
    certify = [openssl, *f"req -x509 {subject} {key} -out photos.pem".split()]
    subprocess.run(certify, cwd=folder, check=True, capture_output=True)

    [server] = re.findall(r"```nginx\n(.*?)```", (DOCS / "deployment.md").read_text(), re.DOTALL)
    server = server.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    server = server.replace(":8000", f":{request.getfixturevalue('service')}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; error_log stderr; events {{}}"
        f"http {{ access_log off; {paths} {server} }}"
    )
    with running([nginx, "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield f"https://127.0.0.1:{port}", str(folder / "photos.pem")


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "lookalike.service"
    unit.write_text(UNIT.replace("/opt/lookalike/bin/lookalike", sys.executable))
    check = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
    outcome = subprocess.run(check, capture_output=True, text=True)
    assert (outcome.returncode, "lookalike" in outcome.stderr) == (0, False), outcome.stderr


def test_a_shop_and_a_visitor_behind_nginx(site, photos):
    url, certificate = site
    visitor = requests.Session()
    visitor.trust_env, visitor.verify = False, certificate
    assert visitor.get(f"{url}/api/health").status_code == 200
    assert visitor.get(f"{url}/api/status").status_code == 401

    # Larger than nginx takes by default, under a key that it would tidy if it rewrote the path.
    content = (photos / "chelsea.jpg").read_bytes() + bytes(20 << 20)
    key, item = "cats//a b?é/", f"{url}/api/items/cats%2F%2Fa%20b%3F%C3%A9%2F"
    statuses = [
        visitor.put(item, files={"image": content}, headers=token).status_code
        for token in ({}, READ, WRITE)
    ]
    assert statuses == [401, 403, 201]

    signed_in = visitor.post(f"{url}/?k=5", data={"token": "reader"})
    assert (signed_in.status_code, signed_in.url) == (200, f"{url}/?k=5")
    [cookie] = visitor.cookies
    assert cookie.secure
    query = {"image": (photos / "chelsea.jpg").read_bytes()}
    [found] = visitor.post(f"{url}/api/search", files=query).json()["results"]
    assert found["key"] == key
    assert visitor.get(f"{url}/api/images/{found['id']}/file").content == content
    assert visitor.delete(item).status_code == 403
    assert visitor.post(f"{url}/api/methods", json={"name": "sieve"}).status_code == 403

    assert visitor.post(f"{url}/sign-out").status_code == 401  # the form, after a redirect
    assert visitor.get(f"{url}/api/status").status_code == 401


def test_slow_uploads_hold_up_nobody(service):
    def get(path, timeout):
        return requests.get(f"http://127.0.0.1:{service}/api/{path}", headers=READ, timeout=timeout)

    assert get("search?colour=f00", 300).ok  # after the warm-up
    start = (
        b"POST /api/search HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer reader\r\n"
        b"Content-Length: 999\r\nContent-Type: %b\r\n\r\n--x"
    )
    with contextlib.ExitStack() as stack:
        for kind in [b"multipart/form-data; boundary=x", b"application/json"] * 24:
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", service)))
            slow.sendall(start % kind)
        for path in ("health", "search?colour=f00"):
            assert get(path, 20).ok  # sooner than the server gives the stalled ones up


def test_huge_uploads_leave_no_memory_behind(index):
    Image.new("RGB", (8000, 6000)).save(huge := io.BytesIO(), "PNG", compress_level=1)
    with gunicorn(index, "--threads=8", "--timeout=300") as server, ThreadPoolExecutor(3) as pool:
        [worker] = psutil.Process(server.pid).children()
        before = worker.memory_info().rss
        url = f"{server.url}/api/search"
        assert all(pool.map(lambda _: requests.post(url, data=huge.getvalue()).ok, range(3)))
        assert worker.memory_info().rss - before < 4 * 8000 * 6000  # one picture's pixels
