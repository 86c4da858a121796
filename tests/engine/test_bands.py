import shutil

import numpy as np
import pytest
from support import put, scaled, scenes, write_dataset, write_raster

from sar_yolo import SARYOLO, detect
from sar_yolo.card import Scaling
from sar_yolo.errors import RasterError, UsageError
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.raster.bands import Preferred
from sar_yolo.raster.scene import open_scene

IMAGES = list(scenes((("train", 4), ("test", 3))))
QUICK = {"plots": False, "device": "cpu", "iterations": 1}


@pytest.fixture(scope="module")
def dual(tmp_path_factory):
    """The ships are in VV alone, where VH would be read by default."""
    root, rng = write_dataset(tmp_path_factory.mktemp("dual"), "voc", IMAGES), np.random.default_rng(0)
    for _, name, pixels, *_ in IMAGES:
        sea = rng.integers(20, 40, pixels.shape, np.uint16)
        write_raster(root / f"JPEGImages/{name}.tif", [sea, pixels], ("VH", "VV"))
    return root


def test_a_model_keeps_to_the_band_that_it_was_trained_on(cli, tmp_path, trained, dual):
    start = trained / "weights/best.pt"
    settings = ("iterations=1", "lr0=1e-5", "plots=false")
    code, _, err = cli("train", "--data", dual, "--model", start, "--out", "run", "--band", "VV", *settings)
    assert code == 0
    assert "reading band 2 (VV) as amplitude" in err
    model = SARYOLO(SARYOLO("run/weights/best.pt").export())
    assert model.val(dual).box.map50 > 0.8
    put(tmp_path / "vh.yaml", f"path: {dual}\nband: VH")
    assert model.val(tmp_path / "vh.yaml").box.map50 > 0.8
    assert model.val(dual, band="VH").box.map50 < 0.1
    pair = [dual / "JPEGImages/001.tif", dual / "JPEGImages/002.tif"]
    named = detect(pair, weights=model.model, band="VV").boxes
    assert len(named) > len(detect(pair, weights=model.model, band="VH"))
    np.testing.assert_array_equal(detect(pair, weights=model.model).boxes, named)
    single = write_raster(tmp_path / "single.tif", IMAGES[0][2])  # with no band of that name
    for result in model.predict([dual / "JPEGImages/001.tif", single]):
        np.testing.assert_array_equal(result.orig_img[..., 0], scaled(single))


def test_a_data_yamls_band_is_kept_through_resuming_and_fine_tuning(tmp_path, tiny_yaml, dual, voc):
    put(tmp_path / "vv.yaml", f"path: {dual}\nband: 2")
    SARYOLO(tiny_yaml).train([tmp_path / "vv.yaml", voc], out=tmp_path / "first", **QUICK)
    model = SARYOLO(tiny_yaml)
    model.train(dual, out=tmp_path / "second", pretrained=tmp_path / "first/weights/best.pt", **QUICK)
    shutil.rmtree(tmp_path / "second/weights")  # as if it was killed in its first epoch
    with pytest.raises(UsageError, match="band=VH cannot be changed"):
        SARYOLO().train(out=tmp_path / "second", resume=True, band="VH")
    SARYOLO().train(out=tmp_path / "second", resume=True)
    assert load_runtime(tmp_path / "second/weights/best.pt", "cpu").card.band == "VV"
    assert {item.sample.band for item in model.trainer.data["train"]} == {Preferred("VV")}


def test_a_band_that_the_images_lack_is_refused(tmp_path, tiny_yaml, dual):
    with pytest.raises(RasterError, match=r"no band HH; it has 1 \(VH\), 2 \(VV\)"):
        SARYOLO(tiny_yaml).train(dual, out=tmp_path / "run", band="HH")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("names", "empty", "preferred", "read"),
    [
        (("VH", "Sigma0_VV"), None, Preferred("VV"), "band 2 (Sigma0_VV)"),
        (("VH", "VV"), 1, Preferred("VV"), "band 1 (VH)"),
        (("VV", "angle"), None, Preferred("2"), "band 1 (VV)"),
        (("", ""), None, Preferred("2"), "band 2"),
        (("", ""), None, Preferred("VV", 2), "band 2"),
        (("HH", "HV"), None, Preferred("VV"), "band 2 (HV)"),
    ],
)
def test_a_models_band_gives_way_where_a_raster_has_no_such_data(tmp_path, names, empty, preferred, read):
    bands = [IMAGES[0][2] * (index != empty) for index in range(2)]
    with open_scene(write_raster(tmp_path / "a.tif", bands, names), Scaling(), preferred) as scene:
        assert scene.plane.band == read


def test_a_number_and_its_text_are_one_setting_on_resuming(tmp_path, tiny_yaml, dual):
    SARYOLO(tiny_yaml).train(dual, project=str(tmp_path), name="1e-3", band=2, **QUICK)
    shutil.rmtree(tmp_path / "1e-3/weights")
    SARYOLO().train(project=str(tmp_path), name="1e-3", band="2", resume=True)
    assert load_runtime(tmp_path / "1e-3/weights/best.pt", "cpu").card.band == "VV"
