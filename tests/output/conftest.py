import numpy as np
import pytest
import shapely

from sar_yolo.card import Scaling
from sar_yolo.output.detections import Detections, Origin, Provenance, Search, describe
from sar_yolo.output.geometry import footprint, polygons


@pytest.fixture(scope="session")
def result():
    """Builds the result of searching an array, from rows of x0, y0, x1, y1 and score."""

    def build(rows=(), pixels=None, source="a.tif", label="ship", place=None, area=None, **known):
        pixels = np.zeros((100, 200), np.uint8) if pixels is None else pixels
        area = area or shapely.box(0, 0, *pixels.shape[::-1])
        boxes = np.pad(np.reshape(rows, (-1, 5)), ((0, 0), (0, 1)))
        ships = describe(boxes, [label], source, place, **known)
        search = Search(
            source=source, time=known.get("time"), shape=pixels.shape, band="band 1", unit="display", ships=ships,
            footprint=footprint(area, place), pixel_footprint=polygons(area), boxes=boxes,
            origin=Origin(pixels, Scaling()),
        )  # fmt: skip
        made = Provenance(version="1.2.3", weights="best.pt", sha256="ab" * 32, settings={"conf": 0.25, "band": None})
        return Detections(ships, [search], made)

    return build
