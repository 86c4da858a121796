"""The ships that were found, with the record of the search."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sar_yolo.errors import UsageError
from sar_yolo.files import write_atomically, writing
from sar_yolo.output.record import Failure, Origin, Provenance, Search, plain
from sar_yolo.output.ships import Ship, describe

__all__ = ["Detections", "Failure", "Origin", "Provenance", "Search", "Ship", "check_format", "describe", "read_result"]

SUFFIXES = (".geojson", ".json", ".gpkg", ".csv", ".png", ".html")
MEMBER = "sar_yolo"  # the GeoJSON foreign member that holds the record


class Detections:
    """Ships by source, best first; the scenes that were searched for them, and the sources that failed."""

    def __init__(
        self,
        ships: Iterable[Ship] = (),
        searches: Iterable[Search] = (),
        provenance: Provenance | None = None,
        failures: Iterable[Failure] = (),
    ) -> None:
        self._ships = list(ships)
        self.searches, self.provenance, self.failures = tuple(searches), provenance, tuple(failures)

    @classmethod
    def join(cls, parts: Iterable["Detections"], failures: Iterable[Failure] = ()) -> "Detections":
        """One result from several that were made in the same way, and from any further `failures`."""
        parts = list(parts)
        made = [part.provenance for part in parts if part.provenance]
        if any(other != made[0] for other in made):
            raise UsageError("results that differ in their version, weights or settings cannot be joined")
        return cls(
            (ship for part in parts for ship in part),
            (search for part in parts for search in part.searches),
            made[0] if made else None,
            [*(failure for part in parts for failure in part.failures), *failures],
        )

    def __len__(self) -> int:
        return len(self._ships)

    def __iter__(self) -> Iterator[Ship]:
        return iter(self._ships)

    def __getitem__(self, index: int) -> Ship:
        return self._ships[index]

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} ships>"

    @property
    def boxes(self) -> np.ndarray:
        """[N, 4] pixel boxes: x0, y0, x1, y1."""
        return np.array([(ship.x0, ship.y0, ship.x1, ship.y1) for ship in self]).reshape(-1, 4)

    @property
    def scores(self) -> np.ndarray:
        return np.array([ship.score for ship in self])

    @property
    def record(self) -> dict[str, Any]:
        """The provenance, searches and failures, as every format stores them."""
        return {
            "provenance": self.provenance and plain(vars(self.provenance)),
            "searches": [search.to_dict() for search in self.searches],
            "failures": [plain(vars(failure)) for failure in self.failures],
        }

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        features = [ship.__geo_interface__ for ship in self]
        for feature in features:
            feature["properties"]["source"] = plain(feature["properties"]["source"])
        return {"type": "FeatureCollection", "features": features, MEMBER: self.record}

    def to_geojson(self) -> str:
        return json.dumps(self.__geo_interface__, allow_nan=False) + "\n"

    def save(self, path: str | Path) -> None:
        """Write the format that the extension names. An earlier file is replaced whole, or not at all."""
        path = Path(path).expanduser()
        check_format(path, len(self.searches))
        match path.suffix.lower():  # each writer is imported on use, to keep a cold start short
            case ".gpkg":
                from sar_yolo.output.geopackage import save_geopackage

                save_geopackage(path, self, self.record)
            case ".csv":
                from sar_yolo.output.spreadsheet import save_csv

                save_csv(path, self, self.record)
            case ".png":
                from sar_yolo.output.drawing import save_png

                save_png(path, self, self.searches[0], self.record)
            case ".html":
                from sar_yolo.output.report import save_report

                save_report(path, self, self.searches, self.record)
            case _:
                write_atomically(path, self.to_geojson().encode())


def check_format(path: Path, scenes: int = 1) -> None:
    """Raise what `Detections.save` would for a result of so many `scenes`, if that can be known before the search."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"{path}: the name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")
    if suffix == ".png" and scenes != 1:
        raise UsageError(f"{path}: a PNG shows one source, not {scenes:,}; an .html report shows any number")
    with writing(path):
        if path.is_file() and suffix == ".gpkg":
            from sar_yolo.output.geopackage import check_geopackage

            check_geopackage(path)
        if suffix == ".csv":
            from sar_yolo.output.spreadsheet import check_csv

            check_csv(path)


def read_result(path: Path) -> Detections | None:
    """The result in a GeoJSON file. None if there is none, or if its record does not account for its ships."""
    try:
        stored = json.loads(path.read_bytes())
        ships = [Ship(**feature["properties"], geometry=feature["geometry"]) for feature in stored["features"]]
        record, searches, end = stored[MEMBER], [], 0
        for search in record["searches"]:
            start, end = end, end + search["ships"]
            searches.append(Search(**search | {"shape": tuple(search["shape"]), "ships": ships[start:end]}))
        provenance = record["provenance"] and Provenance(**record["provenance"])
        failures = [Failure(**failure) for failure in record["failures"]]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    return Detections(ships, searches, provenance, failures) if end == len(ships) else None
