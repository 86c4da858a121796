import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Transformer
from support import put, scaled, write_raster

from sar_yolo.card import Scaling
from sar_yolo.errors import RasterError
from sar_yolo.raster.mosaic import Mosaic, mosaics
from sar_yolo.raster.scene import Window, open_scene

NORTH_UP = Affine(10, 0, 500_000, 0, -10, 5_700_000)
SPECKLE, LATER = (100 * np.sqrt(np.random.default_rng(0).gamma(4.4, 1, (2, 200, 300)))).astype(np.float32)
QUARTERS = [(130, 90, 300, 200), (0, 0, 130, 90), (130, 0, 300, 90), (0, 90, 130, 200)]


@pytest.fixture
def tile(tmp_path):
    names = (tmp_path / f"{number:04}.tif" for number in range(10_000))

    def write(x0, y0, x1, y1, values=SPECKLE, grid=NORTH_UP, tags=None, **profile):
        profile = {"crs": "EPSG:32631", "transform": grid @ Affine.translation(x0, y0), **profile}
        path = write_raster(next(names), values[..., y0:y1, x0:x1], **profile)
        if tags:
            with rasterio.open(path, "r+") as dataset:
                dataset.update_tags(**tags)
        return path

    return write


def amplitude(source):
    with open_scene(source, Scaling()) as scene:
        return scene.amplitude(Window(0, 0, *scene.shape[::-1]))


@pytest.mark.parametrize("grid", [NORTH_UP, NORTH_UP @ Affine.rotation(33)], ids=["north up", "turned"])
def test_tiles_are_the_scene_that_they_were_cut_from(tile, grid):
    paths = [tile(*box, grid=grid, tags={"ACQUISITION_START_TIME": "2022-06-12T17:33:29"}) for box in QUARTERS]
    (mosaic,) = pickle.loads(pickle.dumps(mosaics(paths)))
    assert (str(mosaic), list(mosaic.windows)) == (f"mosaic of {paths[0]} and 3 more", QUARTERS)
    assert (scaled(mosaic) == scaled(SPECKLE)).all()
    assert mosaic.source_at(130, 90) == (paths[0], (130, 90))
    assert mosaic.source_at(129.9, 90) == (paths[3], (0, 90))
    with open_scene(mosaic, Scaling()) as scene:
        expected = Transformer.from_crs(32631, 4326, always_xy=True).transform(*(grid @ (7, 9)))
        assert scene.georeference.locate(np.array([7, 9])) == pytest.approx(expected, abs=1e-9)
        assert scene.time == "2022-06-12T17:33:29Z"


@pytest.mark.parametrize(("fill", "nodata"), [(0, None), (np.nan, None), (-9999, None), (65535, None), (7, 7)])
@pytest.mark.parametrize("order", [1, -1])
def test_fill_never_covers_a_neighbour(tile, fill, nodata, order):
    left, right = SPECKLE.copy(), SPECKLE.copy()
    left[:, 160:], right[:, :140] = fill, fill
    paths = [tile(0, 0, 200, 200, left, nodata=nodata), tile(100, 0, 300, 200, right, nodata=nodata)]
    (mosaic,) = mosaics(paths[::order])
    assert (amplitude(mosaic) == SPECKLE).all()


def test_a_gap_is_fill_and_belongs_to_the_nearest_tile(tile):
    paths = [tile(*box) for box in QUARTERS[:2]]
    (mosaic,) = mosaics(paths)
    expected = SPECKLE.copy()
    expected[:90, 130:] = expected[90:, :130] = np.nan
    np.testing.assert_array_equal(amplitude(mosaic), expected)
    assert mosaic.source_at(135, 5)[0] == paths[1]


@pytest.mark.parametrize(
    "difference",
    [
        {"crs": "EPSG:32632"},
        {"crs": None},
        {"grid": NORTH_UP @ Affine.translation(-0.4, 0)},
        {"transform": NORTH_UP @ Affine.translation(130, 0) @ Affine.scale(1.01)},
        {"grid": NORTH_UP @ Affine.translation(40_000, 400_000)},
        {"values": SPECKLE.astype(np.uint16)},
        {"values": np.stack([SPECKLE, SPECKLE])},
        {"descriptions": ("VH",)},
        {"tags": {"ACQUISITION_START_TIME": "2022-06-12T17:33:29"}},
    ],
    ids=["crs", "no crs", "origin", "pixel size", "far away", "dtype", "bands", "band name", "time"],
)
def test_what_does_not_fit_stays_a_path(tile, difference):
    paths = [tile(*QUARTERS[1]), tile(*QUARTERS[2], **difference), tile(*QUARTERS[3])]
    mosaic, odd = mosaics(paths)
    assert (mosaic.paths, odd) == ((paths[0], paths[2]), paths[1])


@pytest.mark.parametrize("box", [(0, 0, 200, 200), (3, 1, 203, 200), (190, 0, 300, 200)])
def test_another_date_is_never_painted_over(tile, caplog, box):
    paths = [tile(0, 0, 200, 200), tile(*box, LATER)]
    assert mosaics(paths) == paths
    assert "not the same image" in caplog.text


def test_tagged_dates_are_a_mosaic_each(tile):
    times = ["2022-06-12T17:33:29Z", "2022-06-24T17:33:30Z"]
    found = mosaics([tile(*box, tags={"ACQUISITION_START_TIME": time}) for box in QUARTERS for time in times])
    assert [(mosaic.time, len(mosaic.paths)) for mosaic in found] == [(time, 4) for time in times]


def test_an_empty_band_gives_way(tile):
    (mosaic,) = mosaics([tile(*box, np.stack([SPECKLE, SPECKLE * 0]), descriptions=("VV", "VH")) for box in QUARTERS])
    assert (amplitude(mosaic) == SPECKLE).all()


def test_an_empty_or_truncated_tile_stays_out(tile, tmp_path):
    put(tmp_path / "empty.tif", "")
    paths = [tile(*box) for box in QUARTERS]
    paths[2].write_bytes(paths[2].read_bytes()[:9000])
    mosaic, *alone = mosaics([*paths, tmp_path / "empty.tif"])
    assert alone == [paths[2], tmp_path / "empty.tif"]
    expected = SPECKLE.copy()
    expected[:90, 130:] = np.nan
    np.testing.assert_array_equal(amplitude(mosaic), expected)


def test_a_tile_that_is_damaged_inside_is_named(tile):
    paths = [tile(*box, compress="deflate") for box in QUARTERS]
    content = paths[2].read_bytes()
    paths[2].write_bytes(content[:20_000] + bytes(9000) + content[29_000:])
    with pytest.raises(RasterError, match=f"^{paths[2]}: truncated or damaged"):
        scaled(*mosaics(paths))


def test_more_tiles_than_may_be_open_at_once(tile):
    resource = pytest.importorskip("resource")
    paths = [tile(x, y, x + 22, y + 22) for y in range(0, 200, 20) for x in range(0, 300, 20)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 100, limits[1]))
    try:
        (mosaic,) = mosaics(paths)
        assert isinstance(mosaic, Mosaic)
        assert (amplitude(mosaic) == SPECKLE).all()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
