"""Each kind of page draws in Firefox too. A script that is added to it reports back."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

import pytest

from workbench.fleet import run_fleet
from workbench.report import sweep, write_condition_report
from workbench.simulate import bearing

pytestmark = pytest.mark.slow

WATCH = b"""<script>
const errors = [];
addEventListener("error", event => errors.push(event.message));
const timer = setInterval(() => {
    const figures = document.querySelectorAll(".figure").length;
    const drawn = window.Bokeh?.documents?.filter(each => each.is_idle).length ?? 0;
    if (document.readyState != "complete" || (drawn < figures && !errors.length)) return;
    clearInterval(timer);
    const title = document.querySelector("h1").textContent;
    fetch("/", {method: "POST", body: JSON.stringify({title, figures, errors})})
        .then(reply => reply.text()).then(next => next && location.assign(next));
}, 200);
</script>"""
# With no proxy to be had, the browser reaches nothing but this machine.
OFFLINE = {"type": 1, "socks": "127.0.0.1", "socks_port": 9, "socks_remote_dns": True}


def test_each_kind_of_page_draws(plant, tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on PATH")
    site, profile = tmp_path / "site", tmp_path / "profile"
    run_fleet(plant, site / "fleet")
    write_condition_report("bearings", bearing.example(), site / "condition.html")
    sweep(["bearings"], site, {"threshold": [10, 12]})
    machine = next(site.glob("fleet/machines/*.html")).relative_to(site).as_posix()
    drawing = ["condition.html", "sweep.html", "sweep/bearings-1.html", machine]
    pages, reports = [*drawing, "fleet/index.html", "index.html"], Queue()
    waiting = iter(pages[1:])
    for page in map(site.joinpath, pages):
        page.write_bytes(page.read_bytes().replace(b"<head>", b"<head>" + WATCH, 1))

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"/{next(waiting, 'index.html')}".encode())

    profile.mkdir()
    lines = (f'user_pref("network.proxy.{k}", {json.dumps(v)});\n' for k, v in OFFLINE.items())
    (profile / "user.js").write_text("".join(lines))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{pages[0]}"
        with subprocess.Popen([firefox, "--headless", "--profile", profile, address]) as browser:
            try:
                found = {page: reports.get(timeout=120) for page in pages}
            finally:
                browser.terminate()
                server.shutdown()
    for page, report in found.items():
        assert (report["errors"], report["figures"] > 0) == ([], page in drawing), page
        assert report["title"]
