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
    share: list[str] | None = None,
    annotation: list[str] | None = None,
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
        Serve the results named to others, read-only and with no token. Samples, their annotations and reports are withheld unless chosen.
    share
        With --publish, a file to serve too, such as activities.tsv or report.html; RESULT/FILE for one result's alone. Repeat it for more.
    annotation
        With --publish, a column of the sample sheet that the pages may show. Repeat it for more.
    host
        With --publish, the address to listen on, such as 0.0.0.0 for every network.
    """
    from unplait.web.publishing import Choices
    from unplait.web.server import serve

    choices = Choices(tuple(share or ()), tuple(annotation or ()))
    serve(folders or [], work_dir, host, port, publish=publish, choices=choices, browser=not no_browser)
