"""What one running app serves."""

import threading
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from unplait.web.catalogue import Catalogue, Result
from unplait.web.datasets import Datasets
from unplait.web.jobs import Jobs
from unplait.web.publishing import Choices


class Site:
    """With no folder to work in, it is published: it has results, and no data or jobs."""

    def __init__(self, folders: list[Path], work_dir: Path | None, choices: Choices | None = None) -> None:
        self.published = work_dir is None
        self.catalogue = (
            Catalogue([*folders, work_dir / "results"])
            if work_dir
            else Catalogue(folders, choices or Choices())
        )
        self.named = [folder.resolve() for folder in folders]
        self.first_page_sent = threading.Event()
        self.closed = False
        if work_dir is not None:
            self.work_dir = work_dir.resolve()
            self.datasets = Datasets(self.work_dir / "uploads")
            self.jobs = Jobs(self.work_dir / ".unplait-jobs", self.work_dir / "results")

    def without_paths(self, text: str) -> str:
        """Strangers need not learn how the publisher's disk is laid out."""
        for root in self.catalogue.roots if self.published else []:
            text = text.replace(str(root), root.name)
        return text

    def close(self) -> None:
        self.closed = True
        self.first_page_sent.set()
        if not self.published:
            self.jobs.cancel_all()


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]


def _result(result: str, site: TheSite) -> Result:
    return site.catalogue.get(result)


TheResult = Annotated[Result, Depends(_result)]
