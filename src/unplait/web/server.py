"""Start the app: choose a port and a token, and open the browser."""

import errno
import gc
import html
import logging
import secrets
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn

from unplait.errors import InputError, require
from unplait.io.results import read_record
from unplait.web.catalogue import with_records
from unplait.web.guard import LOOPBACK
from unplait.web.publishing import Choices, check_choices, inventory, require_result

PORTS = range(8750, 8800)
DEFAULT_WORK_DIR = Path("unplait-work")


def serve(
    folders: list[Path],
    work_dir: Path | None,
    host: str,
    port: int | None,
    *,
    publish: bool,
    choices: Choices,
    browser: bool,
) -> None:
    local = host in LOOPBACK
    require(
        publish or local,
        f"--host {host} would let other machines reach your data and start jobs. Add --publish to share results read-only.",
    )
    require(not (publish and work_dir), "--publish writes nothing, so leave out --work-dir.")
    require(publish or choices == Choices(), "--share and --annotation are for --publish.")
    require(folders or not publish, "--publish shows only the folders named. Name at least one.")
    for folder in folders:
        require(folder.is_dir(), f"{folder}: is not a folder. Give result folders, or add files in the app.")
        if publish:
            require_result(
                folder, [path for path, _ in with_records(folder.resolve(), []) if read_record(path)]
            )
    if not publish:
        work_dir = work_dir or next((path for path in folders if not read_record(path)), DEFAULT_WORK_DIR)
        require(
            work_dir.is_dir() or not work_dir.exists(),
            f"{work_dir}: is a file. Give a folder for --work-dir.",
        )

    from unplait.web.app import create_app, warm_up
    from unplait.web.site import Site

    site, served = Site(folders, work_dir, choices), []
    if publish:
        check_choices(choices, site.catalogue.results())
        served = inventory(site.catalogue.results())
    listener = _listen(host, port)
    token = None if publish else secrets.token_urlsafe(24)
    port = listener.getsockname()[1]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{port}/" + (f"?token={token}" if token else "")
    app = create_app(site, token, port, any_host=not local)
    print(f"unplait is at {address}")
    print(
        "\n".join(["Read-only. Anyone who can reach it gets:", *served])
        if publish
        else f"Uploads and new results go to {work_dir}"
    )
    print("Press Ctrl-C to stop.", flush=True)
    logging.getLogger("unplait").setLevel(logging.ERROR)  # notes go on the page
    gc.freeze()  # or each full collection walks every imported module, in the middle of some request
    # Not a daemon: one that is cut off while it reads an HDF5 file keeps a lock, and the process then never ends.
    threading.Thread(target=warm_up, args=(site,)).start()
    config = uvicorn.Config(
        app, log_level="warning", proxy_headers=False, ws="none", timeout_graceful_shutdown=2
    )
    with tempfile.TemporaryDirectory(prefix="unplait-") as private, suppress(KeyboardInterrupt):
        if browser:
            threading.Thread(target=_open_browser, args=(address, Path(private)), daemon=True).start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            site.close()


def _listen(host: str, port: int | None) -> socket.socket:
    require(port is None or 0 <= port < 65536, f"--port must be from 0 to 65535, not {port}.")
    for number in [*PORTS, 0] if port is None else [port]:
        try:
            listener = socket.create_server(
                (host, number), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(f"cannot listen on {host}:{number} ({error.strerror}).") from error
        else:
            # Otherwise each small answer waits 40 ms for the browser to acknowledge its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"port {port} is in use. Choose another, or leave out --port.")


def _open_browser(address: str, private: Path) -> None:
    """Through a file that only this user can read: every user of the machine sees the browser's command line."""
    page, link = private / "open.html", html.escape(address)
    page.write_text(
        f'<!doctype html><meta http-equiv="refresh" content="0;url={link}"><a href="{link}">Open unplait</a>',
        encoding="utf-8",
    )
    webbrowser.open(page.as_uri())
