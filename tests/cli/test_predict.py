import json
from pathlib import Path

import numpy as np
import pytest
from pyproj import Transformer
from seas import properties, record
from support import centres, match, put

from sar_yolo.raster.simulation import CRS, TRANSFORM, simulate

SCENE = simulate(300, 400, 5, land=0)


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "a.tif").write_bytes(SCENE.to_geotiff())
    return "a.tif"


def test_ships_land_on_the_map_where_they_were_put(cli, scene):
    code, out, err = cli("predict", scene, "-o", "out/ships.geojson")
    assert (code, out) == (0, "")
    assert "a.tif: reading band 1 as amplitude" in err
    assert err.splitlines()[-1].startswith("5 ships in 1 source")
    to_map = Transformer.from_crs(4326, CRS, always_xy=True)
    points = np.array([~TRANSFORM @ to_map.transform(p["lon"], p["lat"]) for p in properties("out/ships.geojson")])
    assert match(np.hstack([points, points]), centres(SCENE.boxes), 3) == (5, 0)


def test_the_default_output_never_replaces_a_result(cli, scene):
    cli("predict", scene)
    cli("predict", scene, "--conf", "1")
    assert [len(properties(name)) for name in ("ships.geojson", "ships-2.geojson")] == [5, 0]


def test_stdout_holds_only_geojson(cli, scene):
    assert len(json.loads(cli("predict", scene, "-o", "-")[1])["features"]) == 5


def test_one_file_per_source_even_with_equal_names(cli, tmp_path):
    for name in ("in/a.tif", "in/x/b.tif", "in/y/b.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(SCENE.to_geotiff())
    assert cli("predict", "in", "in/*.tif", "-o", "out/")[0] == 0
    assert {str(path): properties(path)[0]["source"] for path in Path("out").rglob("*.geojson")} == {
        "out/a.geojson": "in/a.tif", "out/x/b.tif.geojson": "in/x/b.tif", "out/y/b.tif.geojson": "in/y/b.tif",
    }  # fmt: skip


def test_a_bad_source_does_not_stop_the_rest(cli, scene, tmp_path):
    put(tmp_path / "[red]b.tif", "<html>")
    code, _, err = cli("predict", "[red]b.tif", "gone.tif", scene, "-o", "ships.geojson")
    assert code == 1
    assert "error: [red]b.tif: cannot be opened" in err
    assert "error: gone.tif: no such file" in err
    assert len(properties("ships.geojson")) == 5
    assert [failure["source"] for failure in record("ships.geojson")["failures"]] == ["gone.tif", "[red]b.tif"]


def test_an_unforeseen_error_fails_only_its_scene(cli, scene, monkeypatch):
    monkeypatch.setattr("sar_yolo.detector.search", lambda *args, **options: bytes(1 << 62))
    assert cli("predict", scene)[2].splitlines()[-1] == "error: a.tif: the search failed: MemoryError()"


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["empty.tif"], 1, "empty.tif: the file is empty"),
        (["a.tif", "--weights", "empty.onnx"], 1, "empty.onnx: not a usable ONNX model"),
        (["a.tif", "--weights", "empty.pt"], 1, "empty.pt: not a PyTorch checkpoint"),
        (["a.tif", "--band", "2"], 1, "a.tif: no band 2"),
        (["a.tif", "--unit", "powr"], 2, "unknown unit 'powr'; did you mean power?"),
        (["a.tif", "--conf", "50"], 2, "conf must be from 0 to 1"),
        (["a.tif", "--device", "99"], 2, "device 99 is not available"),
        (["a.tif", "-o", "ships.shp"], 2, "ships.shp: the name must end in .geojson"),
        (["a.tif", "empty.tif", "-o", "ships.png"], 2, "ships.png: a PNG shows one source, not 2"),
        (["a.tif", "--report", "ships.pdf"], 2, "ships.pdf: the report's name must end in .html"),
        (["a.tif", "--report", "a.tif/r.html"], 1, "a.tif/r.html: cannot write"),
        (["a.tif", "-o", "a.tif/"], 1, "a.tif: cannot write"),
        (["empty.png", "-o", "./empty.png"], 2, "empty.png: is an input"),
        (["a.tif", "--aoi", "ships.geojson"], 2, "ships.geojson: is an input"),
        (["a.tif", "--land-mask", "gone.shp"], 1, "gone.shp: no such file"),
        (["a.tif", "--pixel-size", "0"], 2, "the pixel size must be metres above 0"),
        (["a.tif", "--jobs", "0"], 2, "jobs must be a whole number from 1"),
        (["a.tif", "--jobs", "2", "--scheduler", ""], 2, "jobs has no effect with a scheduler"),
        (["a.tif", "empty.tif", "-o", "out/", "--weights", "empty.onnx"], 1, "empty.onnx: not a usable ONNX model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_earlier_output(cli, scene, tmp_path, args, code, message):
    for name in ("empty.tif", "empty.png", "empty.onnx", "empty.pt"):
        put(tmp_path / name, "")
    put(tmp_path / "ships.geojson", "earlier")
    result = cli("predict", "-o", "ships.geojson", *args)
    assert result[0] == code
    assert [line.startswith(f"error: {message}") for line in result[2].splitlines()] == [True]
    assert (tmp_path / "ships.geojson").read_text() == "earlier"


def test_a_misspelt_option_gets_its_near_match(cli, scene):
    code, _, err = cli("predict", scene, "--wieghts", "a.pt")
    assert code == 2
    assert "--weights" in err


def test_the_demo_says_that_it_is_simulated_and_finds_its_ships(cli):
    code, _, err = cli("demo")
    assert code == 0
    assert "simulated scene with 12 ships, not real radar data" in err
    boxes = np.array([[p[key] for key in ("x0", "y0", "x1", "y1")] for p in properties("demo/simulated_ships.geojson")])
    found, others = match(boxes, centres(simulate().boxes), 3)
    assert found == 12
    assert others == 0
    assert "Found 12 of them and 0 other" in err
    assert "open demo/simulated_report.html" in err
    assert "data:image/jpeg" in Path("demo/simulated_report.html").read_text()
