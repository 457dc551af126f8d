"""A gate: a named set of the map's genes, perhaps with the polygon that was drawn round them; and gates as JSON."""

import json
import re
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unplait.errors import InputError, listing, parsing, require

# Okabe and Ito's colours, and then Tol's. Grey is kept for the genes outside the gates.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255"),
    *("#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#DDCC77", "#6699CC", "#661100"),
)
MOST_GATES, MOST_CORNERS = 1000, 10_000
FORMAT, _VERSION = "unplait gates", 1


@dataclass(frozen=True)
class Gate:
    number: int
    name: str
    colour: str
    genes: tuple[str, ...]
    polygon: tuple[tuple[float, float], ...] | None = None
    condition: str | None = None  # drawn on this one; its genes keep the gate in the others
    by_condition: dict[str, tuple[str, ...]] | None = None  # drawn on all: which genes are inside in each
    annotation: str = ""  # the gene set that it is most enriched for

    def __post_init__(self) -> None:
        require(
            type(self.number) is int and 1 <= self.number < 2**31,
            f"a gate's number must be a whole number from 1, not {self.number!r}.",
        )
        require(
            isinstance(self.name, str)
            and self.name.strip()
            and not re.search(r"[\x00-\x1f\ud800-\udfff]", self.name),
            f"gate {self.number} needs a name, on one line.",
        )
        require(
            re.fullmatch(r"#[0-9a-fA-F]{6}", str(self.colour)),
            f"the colour of {self.name} must look like #0072B2, not {self.colour!r}.",
        )

    @classmethod
    def numbered(
        cls, number: int, genes: Any, name: str | None = None, colour: str | None = None, **rest: Any
    ) -> Gate:
        return cls(
            number,
            name or f"gate{number}",
            colour or COLOURS[(number - 1) % len(COLOURS)],
            tuple(genes),
            **rest,
        )

    @property
    def title(self) -> str:
        return f"{self.name}  {self.annotation.replace('_', ' ')}".strip()

    def holding(self, genes: pd.Index, conditions: list[str], chosen: np.ndarray) -> Gate:
        """With the genes of the points that `chosen` marks: among those of its one condition, or of all."""
        rows = chosen.reshape(-1, len(genes))
        split = None
        if conditions and self.condition is None:
            split = {name: tuple(genes[row]) for name, row in zip(conditions, rows, strict=True)}
        return replace(self, genes=tuple(genes[rows.any(axis=0)]), by_condition=split)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, given: Any) -> Gate:
        require(
            isinstance(given, dict) and type(given.get("number")) is int,
            "each gate needs a number, and its genes or its polygon.",
        )
        parts = {field.name: given.get(field.name) for field in fields(cls)}
        number, split = parts.pop("number"), parts["by_condition"]
        require(
            split is None or isinstance(split, dict),
            f"by_condition of gate {number} must map conditions to genes.",
        )
        parts |= {
            "genes": _gene_list(parts["genes"] or (), number),
            "polygon": None if parts["polygon"] is None else as_polygon(parts["polygon"]),
            "condition": None if parts["condition"] is None else str(parts["condition"]),
            "by_condition": split and {str(name): _gene_list(genes, number) for name, genes in split.items()},
            "annotation": str(parts["annotation"] or ""),
        }
        return cls.numbered(number, **parts)


class GateFile(NamedTuple):
    gates: tuple[Gate, ...]
    map: str | None = None  # the fingerprint of the map that they were drawn on

    def as_json(self) -> str:
        gates = [gate.to_dict() for gate in self.gates]
        content = {"format": FORMAT, "format_version": _VERSION, "map": self.map, "gates": gates}
        return json.dumps(content, ensure_ascii=False)


def parse_gates(text: str) -> GateFile:
    with parsing("a file of gates"):
        content = json.loads(text)
        require(
            isinstance(content, dict) and content.get("format") == FORMAT,
            "is not a file of unplait's gates. Give a gates.json, a table of gate, x and y, or gene sets.",
        )
        require(
            content["format_version"] <= _VERSION,
            f"has format version {content['format_version']}, which is newer than this release reads ({_VERSION}). Upgrade unplait.",
        )
        require(len(content["gates"]) <= MOST_GATES, f"has more than {MOST_GATES:,} gates.")
        gates = tuple(Gate.from_dict(each) for each in content["gates"])
    require_distinct(gates)
    return GateFile(gates, None if content.get("map") is None else str(content["map"]))


def require_distinct(gates: tuple[Gate, ...]) -> None:
    for key in ("number", "name"):
        keys = pd.Index([getattr(gate, key) for gate in gates])
        require(keys.is_unique, f"two gates have the {key} {listing(keys[keys.duplicated()])}. Change one.")


def _gene_list(genes: Any, number: int) -> tuple[str, ...]:
    require(
        isinstance(genes, list | tuple) and all(isinstance(gene, str) for gene in genes),
        f"the genes of gate {number} must be a list of names.",
    )
    return tuple(dict.fromkeys(genes))


def as_polygon(corners: Any) -> tuple[tuple[float, float], ...]:
    try:
        points = np.array(corners, float)
    except TypeError, ValueError:
        raise InputError("a polygon must be a list of corners, each two numbers: x and y.") from None
    require(
        points.shape[1:] == (2,) and 3 <= len(points) <= MOST_CORNERS and np.isfinite(points).all(),
        f"a polygon needs 3 to {MOST_CORNERS:,} corners, each with a number for x and for y.",
    )
    return tuple((x, y) for x, y in points.tolist())


def inside(polygon: tuple[tuple[float, float], ...], positions: np.ndarray) -> np.ndarray:
    """By the even-odd rule."""
    x, y = positions.astype(float).T
    odd = np.zeros(len(positions), bool)
    for (x1, y1), (x2, y2) in zip(polygon, (*polygon[1:], polygon[0]), strict=True):
        if y1 != y2:
            odd ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return odd
