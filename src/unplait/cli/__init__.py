"""The command line. Each verb imports the library only once it runs, so that --help is quick."""

import errno
import gc
import io
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, Group, Parameter

from unplait.cli import (
    cells,
    classify,
    comparing,
    compendia,
    diseases,
    enrichment,
    genemap,
    judging,
    latent,
    overview,
    preparing,
    single_cells,
    survival,
    traits,
    transfer,
    web,
)
from unplait.errors import InputError

app = App(
    name="unplait",
    help="Turn a gene expression table into a few named, testable biological signals.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_VERBS: dict[str, list[Callable[..., None] | App]] = {
    "Start here": [overview.demo, overview.analyse, web.explore],
    "Latent variables": [latent.fit, transfer.project, latent.plot, traits.remove],
    "Cell composition": [cells.deconvolve, cells.signature, cells.residuals, cells.cssam],
    "Gene maps": [genemap.map_genes, genemap.gate, genemap.display, genemap.robustness],
    "Gene sets": [transfer.score, enrichment.enrich, enrichment.gsea, preparing.gene_sets, compendia.prior],
    "Test and predict": [
        comparing.compare,
        comparing.meta,
        diseases.diseases,
        classify.app,
        survival.survival,
        traits.qtl,
    ],
    "Prepare": [preparing.prepare, single_cells.pseudobulk, single_cells.annotate],
    "Compendia and models": [
        compendia.fetch,
        compendia.summarise,
        compendia.rank,
        judging.assess,
        judging.subsample,
        transfer.import_model,
        transfer.export,
    ],
}
for title, verbs in _VERBS.items():
    group = Group.create_ordered(title)
    for position, verb in enumerate(verbs):
        if isinstance(verb, App):
            verb.group, verb.sort_key = group, position
            app.command(verb)
            continue
        app.command(
            verb,
            name=verb.__name__.removesuffix("_model").removesuffix("_genes").replace("_", "-"),
            group=group,
            sort_key=position,
        )


def main(arguments: Sequence[str] | None = None) -> None:
    # Imports and figures make many objects and little garbage; collecting less often saves a tenth of a run.
    gc.set_threshold(100_000)
    # Leaving by an exception lets unfinished output be cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments)
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(
                f"Error: the disk is full, or its quota is used up ({error.strerror}). Free some space, or choose another place with -o. Earlier results are untouched."
            )
        sys.exit(f"Error: {error.filename or 'the system'}: {error.strerror or error}.")
    except MemoryError:
        sys.exit("Error: this job needs more memory than the machine has free.")
