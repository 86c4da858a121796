import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from raster.test_safe import part, write_product
from seas import CFAR, PIXELS, properties, write_box, write_scene
from support import put

from sar_yolo.batch.archive import Archive
from sar_yolo.batch.inputs import Input
from sar_yolo.batch.run import Run
from sar_yolo.catalog import MODELS
from sar_yolo.detector import Options, sha256
from sar_yolo.output.detections import Detections, Provenance, Search
from sar_yolo.raster.mosaic import mosaics

VRT = """<VRTDataset rasterXSize="300" rasterYSize="200"><VRTRasterBand dataType="UInt16" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


@pytest.fixture
def skips(cli):
    """Searches into `out/`, and says whether anything was skipped."""

    def run(*args):
        code, _, err = cli("predict", "-o", "out/", *CFAR, *args)
        assert code == 0, err
        return "skipped as finished earlier" in err

    return run


def touch(path):
    os.utime(path, ns=(0, Path(path).stat().st_mtime_ns + 10**9))


def results():
    return {file.relative_to("out").as_posix(): file.stat().st_ino for file in Path("out").rglob("*.geojson")}


def test_a_second_run_does_only_what_is_left_and_reports_it_all(cli, skips):
    skips(write_scene("in/a.tif"))
    first = results()
    write_scene("in/c.tif")
    put(Path("in/b.tif"), "not a TIFF")
    code, _, err = cli("predict", "in", "-o", "out/", "--report", "all.html", *CFAR)
    assert code == 1
    assert re.search("8 ships in 2 sources, .* out and all.html; 1 skipped as finished earlier; 1 failed", err)
    assert (results().keys(), results()["a.geojson"]) == ({"a.geojson", "c.geojson"}, first["a.geojson"])
    assert Path("all.html").read_text().count("data:image/jpeg") == 10
    assert "in/b.tif" in Path("all.html").read_text()


@pytest.mark.parametrize(
    "setting", [("--conf", "0.1"), ("--dense",), ("--land-mask", "none"), ("--weights", "sar-yolo-n"), ("--band", "1")]
)
def test_another_setting_is_another_result(skips, setting):
    write_scene("a.tif")
    assert [skips("a.tif"), skips("a.tif", *setting), skips("a.tif", *setting)] == [False, False, True]
    assert list(results()) == ["a.geojson"]


def test_the_device_the_jobs_and_the_spelling_of_a_path_change_nothing(skips, tmp_path):
    skips(write_scene("a.tif"))
    assert skips(tmp_path / "out/../a.tif", "--device", "cpu", "--jobs", "2")


def test_the_bundled_model_is_the_same_on_a_gpu_but_not_in_another_version(tmp_path):
    def made(suffix, **rest):
        return Provenance(weights=f"sar-yolo-n{suffix}", sha256=sha256(MODELS / f"sar-yolo-n{suffix}"), **rest)

    scene = Input.of(write_scene(tmp_path / "a.tif"))
    search = Search(source="a.tif", shape=(1, 1), band="", unit="", fingerprint=scene.fingerprint)
    Archive(tmp_path, [scene], made(".pt")).store(scene, Detections([], [search], made(".pt")))
    assert Archive(tmp_path, [scene], made(".onnx")).finished(scene) is not None
    assert Archive(tmp_path, [scene], made(".pt", version="0")).finished(scene) is None


@pytest.mark.parametrize("option", ["--aoi", "--land-mask"])
def test_polygons_count_by_their_content(skips, option):
    skips(write_scene("a.tif"), option, write_box("box.geojson", (0, 0, 99, 99)))
    assert skips("a.tif", option, shutil.copy("box.geojson", "copy.geojson"))
    assert not skips("a.tif", option, write_box("box.geojson", (0, 0, 199, 99)))


def test_every_file_behind_a_scene_is_in_its_fingerprint(tmp_path):
    a, b = write_scene(tmp_path / "a.tif"), write_scene(tmp_path / "b.tif", corner=(300, 0))
    (mosaic,), product = mosaics([a, b]), write_product(tmp_path)
    put(tmp_path / "inner.vrt", VRT.format("b.tif"))
    put(tmp_path / "outer.vrt", VRT.format("inner.vrt"))
    for name in ("a.tif.aux.xml", "a.tfw", "a.tif.msk"):
        put(tmp_path / name, "")
    for raster, file in [
        *((a, tmp_path / name) for name in ("a.tif", "a.tif.aux.xml", "a.tfw", "a.tif.msk")),
        (mosaic, b),
        (tmp_path / "outer.vrt", b),
        (product / "manifest.safe", part(product, "Measurement", "vv")),
        (part(product, "Measurement", "vh"), part(product, "Product", "vh")),
    ]:
        before = Input.of(raster).fingerprint
        assert Input.of(raster).fingerprint == before
        touch(file)
        assert Input.of(raster).fingerprint != before, file


def test_a_changed_input_or_a_damaged_result_is_redone_in_place(skips):
    skips(write_scene("a.tif"))
    touch("a.tif")
    assert not skips("a.tif")
    put(Path("out/a.geojson"), Path("out/a.geojson").read_text()[:99])
    assert not skips("a.tif")
    assert (list(results()), len(properties("out/a.geojson"))) == (["a.geojson"], 4)


def test_namesakes_from_separate_runs_keep_a_file_each(skips, tmp_path, monkeypatch):
    write_scene("x/a.tif")
    shutil.copytree("x", "y")  # with the same size and time
    for folder in ("x", "y"):
        monkeypatch.chdir(tmp_path / folder)
        assert not skips("a.tif", "-o", "../out/")
    monkeypatch.chdir(tmp_path)
    before = results()
    assert len(before) == 2
    assert skips("x", "y")
    assert results() == before


def test_a_namesake_finds_its_result_when_it_comes_alone(skips):
    skips(write_scene("x/a.tif"), write_scene("y/a.tif"))
    assert skips("y")
    assert results().keys() == {"x/a.tif.geojson", "y/a.tif.geojson"}


def test_other_files_in_the_folder_are_left_alone(skips):
    text = Path(write_box("out/a.geojson", (0, 0, 99, 99))).read_text()
    skips(write_scene("a.tif"), "--aoi", "out/a.geojson")
    assert (len(results()), Path("out/a.geojson").read_text()) == (2, text)


def test_a_file_of_one_feature_a_line_is_left_alone(cli):
    lines = '{"type": "Feature", "geometry": null, "properties": {}}\n' * 2
    put(Path("out/a.geojson"), lines)
    assert cli("predict", write_scene("a.tif"), "-o", "out/", *CFAR)[0] == 0
    assert Path("out/a.geojson").read_text() == lines
    assert [len(properties(path)) for path in Path("out").glob("a-*.geojson")] == [4]


def test_a_skipped_mosaic_has_its_boxes_in_the_whole_scenes_pixels(tmp_path):
    tiles = [write_scene(tmp_path / f"{x}.tif", PIXELS, (x, 0)) for x in (0, 300)]
    first, second = (next(Run(tiles, Options(weights="cfar"), mosaic=True).outcomes(tmp_path)) for _ in range(2))
    assert (first.skipped, second.skipped, (tmp_path / "mosaic-0.geojson").exists()) == (False, True, True)
    np.testing.assert_allclose(second.result.searches[0].boxes, first.result.searches[0].boxes, atol=0.01)
