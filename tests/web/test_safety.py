"""Each safety rule, against our own server on loopback."""

import http.server
import json
import shutil
import stat
import threading
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from helpers import run
from serving import settle
from starlette.testclient import TestClient

from unplait.web import datasets
from unplait.web import server as starting
from unplait.web.app import create_app
from unplait.web.site import Site

SECRET = "not to be served"


def raw(server, path, method="GET", **headers):
    """The path goes as written, where a client library would tidy it."""
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request(
        method, path, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def test_nothing_is_given_or_done_without_the_token(server):
    for method, path in [
        ("GET", "/"),
        ("GET", "/api/site"),
        ("GET", "/api/results/model/files/activities.tsv"),
        ("POST", "/api/demo"),
        ("DELETE", "/api/results/model"),
    ]:
        for headers in ({}, {"Authorization": "token wrong"}, {"Cookie": f"unplait-{server.port}=é"}):
            assert raw(server, path, method, **headers)[0] == 403
        assert raw(server, f"{path}?token=", method)[0] == 403
    cookie = httpx.get(server.address, trust_env=False).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite" in cookie
    assert raw(server, "/api/site", Cookie=cookie.split(";")[0])[0] == 200


def test_another_host_or_origin_is_refused_even_with_the_token(server):
    for headers in (
        {"Host": f"rebound.test:{server.port}"},
        {"Host": "localhost.rebound.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert server.client.get("site", headers=headers).status_code == 403
        assert server.client.post("demo", headers=headers).status_code == 403
    assert (
        server.client.get("site", headers={"Host": "localhost:9", "Origin": "http://localhost:9"}).status_code
        == 200
    )


def test_a_page_on_another_port_gets_nothing_from_a_browser_that_has_the_token(server, browser):
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    other = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    page = browser.new_page()
    page.goto(server.address)
    settle(page)
    assert server.token not in page.url
    before = server.get("site")
    page.goto(f"http://127.0.0.1:{other.server_port}/")
    outcomes = page.evaluate(
        """async base => {
            await fetch(`${base}api/demo`, {method: "POST", mode: "no-cors", credentials: "include"}).catch(() => {});
            const image = Object.assign(new Image(), {src: `${base}api/results/model/lvs/LV1/loadings`});
            return (await Promise.allSettled([fetch(`${base}api/site`, {credentials: "include"}), image.decode()])).map(each => each.status);
        }""",
        server.base,
    )
    page.close()
    other.shutdown()
    assert outcomes == ["rejected", "rejected"]
    assert [server.get("site")[key] for key in ("datasets", "results")] == [
        before[key] for key in ("datasets", "results")
    ]


def test_no_request_reaches_a_file_outside_the_served_folders(server, written):
    outside = server.folder.parent
    (outside / "secret.tsv").write_text(f"a\n{SECRET}\n")
    shutil.copytree(written / "model", outside / "private")
    (server.folder / "linked").symlink_to(outside / "private")
    crafted = shutil.copytree(written / "model", server.folder / "crafted")
    (crafted / "activities.tsv").unlink()
    (crafted / "activities.tsv").symlink_to(outside / "secret.tsv")
    (crafted / "notes.tsv").write_text(f"a\n{SECRET}\n")
    record = json.loads((crafted / "run.json").read_text())
    record["outputs"] |= dict.fromkeys(["../../secret.tsv", str(outside / "secret.tsv")], "")
    (crafted / "run.json").write_text(json.dumps(record))
    for path in (
        *(
            f"/api/results/crafted/{kind}/{name}"
            for kind in ("files", "tables")
            for name in ("activities.tsv", "notes.tsv", "../../secret.tsv", "..%2F..%2Fsecret.tsv")
        ),
        "/api/results/crafted/study",
        "/api/results/linked",
        "/api/results/..%2Fprivate",
        "/api/results/..~private",
        "/api/jobs/..",
        "/api/data/..",
        "/static/../guard.py",
        "/static/%2e%2e/guard.py",
        f"/static/{outside}/secret.tsv",
    ):
        status, body = raw(server, path, Authorization=f"token {server.token}")
        assert status == 404 and SECRET not in body, path
    assert not any("secret" in file["name"] for file in server.get("results/crafted")["files"])
    shutil.rmtree(crafted)


def test_uploads_and_jobs_cannot_name_a_path(server, inputs):
    key = server.add_study("../../outside", inputs / "study.tsv", inputs / "samples.csv")["id"]
    assert (server.folder / "uploads" / key / "study.tsv").exists()
    assert stat.S_IMODE((server.folder / "uploads").stat().st_mode) == 0o700
    for name in (
        "../escaped.tsv",
        "..\\escaped.tsv",
        str(server.folder.parent / "escaped.tsv"),
        ".dataset.json",
        "",
    ):
        assert (
            server.client.put(
                f"data/{key}/files", params={"name": name, "role": "sheet"}, content=b"a"
            ).status_code
            == 400
        )
    assert (
        server.client.delete(f"data/{key}/files", params={"name": "../../model/run.json"}).status_code == 404
    )
    for analysis, answers in (
        ("fit", {"source": str(inputs / "study.tsv")}),
        ("fit", {"sets": [str(inputs / "sets.gmt")]}),
        ("fit", {"k": "3 --prior x"}),
        ("compare", {"source": f"data:{key}", "by": "I(print(1))"}),
    ):
        response = server.client.post("jobs", json={"analysis": analysis, "answers": answers})
        assert response.status_code == 400 and "cannot be" in response.json()["error"]
    command = server.call("POST", "form", {"analysis": "fit", "name": "../../escaped"})["command_line"]
    assert command.endswith(str(server.folder / "results" / "escaped"))
    assert server.client.delete("results/model").status_code == 400
    assert not list(server.folder.parent.rglob("escaped*"))


def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_BYTES", 1000)
    client = TestClient(
        create_app(Site([], tmp_path), "t", 0), "http://localhost", headers={"Authorization": "token t"}
    )
    key = client.post("/api/data", json={"name": "large"}).json()["id"]
    for content in (b"x" * 1001, iter([b"x" * 600] * 2)):  # with its length stated, and without
        response = client.put(f"/api/data/{key}/files?name=a.tsv&role=expression", content=content)
        assert response.status_code == 413 and "over the limit" in response.json()["error"]
    assert [path.name for path in (tmp_path / "uploads" / key).iterdir()] == [".dataset.json"]


def test_only_publishing_may_listen_beyond_loopback(server, tmp_path, monkeypatch):
    listening = [
        each.laddr.ip
        for each in psutil.Process(server.process.pid).net_connections()
        if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    assert "is in use" in run("explore", "--port", server.port)
    monkeypatch.setattr(starting, "_listen", lambda *_: pytest.fail("it must refuse before it listens"))
    assert "Add --publish" in run("explore", "--host", "0.0.0.0")
    assert "only the folders named" in run("explore", "--publish")
    assert "is not a folder" in run("explore", tmp_path / "absent")


def test_the_browser_gets_in_without_the_token_on_its_command_line(server, browser, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(starting.webbrowser, "open", opened.append)
    starting._open_browser(server.address, tmp_path)
    assert opened == [(tmp_path / "open.html").as_uri()]
    page = browser.new_page()
    page.goto(opened[0], wait_until="commit")
    page.get_by_role("link", name="Run an analysis").wait_for()
    page.reload()
    page.get_by_role("link", name="Run an analysis").wait_for()
    page.close()


def test_a_published_site_shows_just_the_folders_named_and_changes_nothing(published, written):
    assert published.token is None
    site = published.get("site")
    assert {result["id"] for result in site["results"]} == {"model", "map"} and "work_dir" not in site
    assert str(written.parent) not in json.dumps([site, published.get("results/model")])
    for path in ("results/paired", "results/model/files/run.json", "analyses", "data/study", "jobs/abc"):
        assert published.client.get(path).status_code == 404
    gates = published.get("results/map/map/gates")
    for method, path in (
        ("PUT", "results/map/map/gates"),
        ("POST", "results/map/map/find"),
        ("POST", "demo"),
        ("POST", "data"),
        ("DELETE", "results/map"),
    ):
        assert (
            published.client.request(
                method, path, json={"revision": gates["revision"], "gates": []}
            ).status_code
            == 403
        )
    assert published.get("results/map/map/gates") == gates
    assert (
        published.client.get("site", headers={"Host": "lab.test"}).status_code == 403
    )  # while it is on loopback
    shared = TestClient(
        create_app(Site([written / "model"], None), None, 0, any_host=True), "http://lab.test"
    )
    assert shared.get("/api/results/model/lvs").json()["total"] == 4
    assert shared.post("/api/demo").status_code == 403


def test_files_that_are_served_cannot_act_as_the_app(server):
    for path in ("results/model/files/report.html", "results/model/lvs/LV1/network"):
        policy = server.client.get(path).headers["content-security-policy"]
        assert policy.startswith("sandbox") and "allow-same-origin" not in policy
    table = server.client.get("results/model/lvs?download=true").text
    assert "'=1+1" in table and "\t=1+1" not in table and '"=1+1' not in table
