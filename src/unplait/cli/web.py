"""The verb that serves the web app."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def explore(
    folders: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    /,
    *,
    port: int | None = None,
    no_browser: bool = False,
    work_dir: Path | None = None,
    publish: bool = False,
    host: str = "127.0.0.1",
) -> None:
    """Open the web app: analyse your own files, explore models and draw gates, without code.

    Parameters
    ----------
    folders
        Result folders, or folders that hold some.
    port
        By default the first free one from 8750.
    no_browser
        Only print the address.
    work_dir
        Where uploads and new results go. By default the first folder given that is not itself a result, or else unplait-work.
    publish
        Serve the folders to others, read-only and with no token: no uploads, jobs or edits.
    host
        With --publish, the address to listen on, such as 0.0.0.0 for every network.
    """
    from unplait.web.server import serve

    serve(folders or [], work_dir, host, port, publish=publish, browser=not no_browser)
