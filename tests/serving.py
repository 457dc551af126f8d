"""The app as a user starts it, and a browser to look at it. Tests, the benchmark and the screenshots share these."""

import os
import re
import shutil
import subprocess
import sys
import time

import httpx

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '<img src=x onerror="alert(1)">'
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Server:
    def __init__(self, *arguments, cwd, port=0, **environment):
        command = [
            sys.executable,
            "-m",
            "unplait",
            "explore",
            *map(str, arguments),
            "--port",
            str(port),
            "--no-browser",
        ]
        self.process = subprocess.Popen(
            command, cwd=cwd, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )
        self.address, self.base, self.token = re.search(
            r"((http://\S+/)(?:\?token=(\S+))?)", self.process.stdout.readline()
        ).groups()
        self.port = httpx.URL(self.base).port
        headers = {"Authorization": f"token {self.token}"} if self.token else {}
        self.client = httpx.Client(base_url=f"{self.base}api/", headers=headers, timeout=120, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.communicate(timeout=30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, method, path, body=None, **query):
        response = self.client.request(method, path, json=body, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def add_study(self, name, expression, sheet=None):
        key = self.call("POST", "data", {"name": name})["id"]
        for path, role in ((expression, "expression"), (sheet, "sheet")):
            if path:
                self.client.put(
                    f"data/{key}/files", params={"name": path.name, "role": role}, content=path.read_bytes()
                ).raise_for_status()
        return self.get(f"data/{key}")

    def start(self, analysis, **answers):
        return self.call("POST", "jobs", {"analysis": analysis, "answers": answers})["id"]

    def finish(self, key):
        while (job := self.get(f"jobs/{key}"))["state"] == "running":
            time.sleep(0.05)
        return job


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


def settle(page):
    """Wait until the page has all that it asked for."""
    page.wait_for_selector("main h1", state="attached")
    page.wait_for_selector(".loading, [aria-busy=true]", state="detached")


def on_screen(page, point):
    """Where a place on the map is in the window, as the page itself draws it."""
    return page.evaluate(
        """([x, y]) => {
            const element = document.querySelector(".plot"), box = element.getBoundingClientRect();
            const [left, top] = element.plot.toScreen([x, y]);
            return [box.left + left, box.top + top];
        }""",
        list(map(float, point)),
    )
