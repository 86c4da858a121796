import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from support import put, scaled, write_raster

from sar_yolo.card import Scaling
from sar_yolo.errors import RasterError
from sar_yolo.raster.planes import FilePlane
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Window, open_scene
from sar_yolo.raster.simulation import simulate

AMPLITUDE = simulate(400, 520, 6, land=0).amplitude
CLEAN = scaled(AMPLITUDE, unit=Unit.AMPLITUDE)


def gap(a, b):
    return np.abs(a.astype(int) - b).max()


def test_the_lower_quartile_of_the_sea_is_15_all_along_a_ramp():
    speckle = np.sqrt(np.random.default_rng(0).gamma(4.4, 1, (512, 2048)))
    pixels = scaled((speckle * np.linspace(30, 120, 2048)).astype(np.uint16))
    assert [np.quantile(part, 0.25) for part in np.hsplit(pixels, 4)] == [15] * 4


@given(st.integers(0, 500), st.integers(0, 390), st.integers(1, 400), st.integers(1, 400))
def test_a_pixel_is_the_same_through_any_window(x, y, width, height):
    with open_scene(AMPLITUDE, Scaling(), unit=Unit.AMPLITUDE) as scene:
        part = scene.read(Window(x, y, min(x + width, 520), min(y + height, 400)))
    assert gap(part, CLEAN[y : y + height, x : x + width]) <= 1


@given(st.floats(-4, 3), st.sampled_from(["amplitude", "power", "db", "complex"]))
def test_gain_and_unit_change_nothing(exponent, form):
    amplitude = AMPLITUDE * np.float32(10**exponent)
    if form == "db" and exponent > 1.5:
        amplitude = AMPLITUDE  # no product has hundreds of dB
    forms = {"amplitude": amplitude, "power": amplitude**2, "db": 20 * np.log10(amplitude), "complex": amplitude * 1j}
    assert gap(scaled(forms[form]), CLEAN) <= 1


@pytest.mark.parametrize(
    ("form", "fill", "nodata"),
    [
        ("dn", 0, None), ("dn", 0, 0), ("dn", 65535, None), ("dn", 7777, 7777),
        ("db", 0, None), ("db", np.nan, None), ("db", -np.inf, None), ("db", -99, None), ("db", -9999, None),
    ],
)  # fmt: skip
def test_fill_is_black_and_stays_out_of_the_sea_level(tmp_path, form, fill, nodata):
    values = AMPLITUDE.round().astype(np.uint16) if form == "dn" else 20 * np.log10(AMPLITUDE) - 55
    pixels = scaled(write_raster(tmp_path / "a.tif", np.pad(values, 256, constant_values=fill), nodata=nodata))
    assert np.abs(pixels[256:-256, 256:-256].astype(int) - CLEAN).mean() < 0.3
    pixels[256:-256, 256:-256] = 0
    assert not pixels.any()


def test_a_saturated_ship_is_not_fill():
    values = AMPLITUDE.astype(np.uint16)
    values[100:105, 100:120] = 65535
    assert (scaled(values)[100:105, 100:120] == 255).all()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("colours", [None, cv2.COLOR_GRAY2BGR, cv2.COLOR_GRAY2BGRA])
def test_8_bit_images_are_read_as_they_are(tmp_path, suffix, colours):
    image = CLEAN if colours is None else cv2.cvtColor(CLEAN, colours)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), image)
    assert gap(scaled(tmp_path / f"a{suffix}"), CLEAN) == 0
    assert gap(scaled(image), CLEAN) == 0


def test_transparent_pixels_are_fill(tmp_path):
    image = np.full((20, 20, 4), 255, np.uint8)
    image[:, :5, 3] = 0
    cv2.imwrite(str(tmp_path / "a.png"), image)
    assert scaled(tmp_path / "a.png").sum(axis=0).tolist() == [0] * 5 + [20 * 255] * 15


@pytest.mark.parametrize(
    ("names", "wanted", "number"),
    [
        (("VV", "VH"), None, 2), (("VH", "VV"), None, 1), (("angle", "Sigma0_VV"), None, 2), (None, None, 1),
        (("VV", "VH"), "vv", 1), (("VV", "VH"), "1", 1), (None, 2, 2),
    ],
)  # fmt: skip
def test_bands_are_chosen_by_name(tmp_path, names, wanted, number):
    bands = np.stack([CLEAN, CLEAN[::-1]])
    assert gap(scaled(write_raster(tmp_path / "a.tif", bands, names), band=wanted), bands[number - 1]) == 0


def test_a_missing_band_is_named(tmp_path):
    with pytest.raises(RasterError, match=r"a.tif: no band HH; it has 1 \(VV\), 2 \(VH\)"):
        scaled(write_raster(tmp_path / "a.tif", [CLEAN, CLEAN], ("VV", "VH")), band="HH")


def test_a_unit_in_the_band_name_is_believed(tmp_path):
    with open_scene(write_raster(tmp_path / "a.tif", AMPLITUDE, ("Intensity_VV",)), Scaling()) as scene:
        assert scene.unit is Unit.POWER


def test_i_and_q_bands_are_one_complex_band(tmp_path):
    phase = np.random.default_rng(0).uniform(0, 7, AMPLITUDE.shape)
    bands = (AMPLITUDE * [np.cos(phase), np.sin(phase)]).astype(np.float32)
    assert gap(scaled(write_raster(tmp_path / "a.tif", bands, ("i_VV", "q_VV"))), CLEAN) <= 1


def test_hundredths_of_a_db_need_their_scale(tmp_path):
    path = write_raster(tmp_path / "a.tif", (2000 * np.log10(AMPLITUDE) - 5500).round().astype(np.int16))
    with pytest.raises(RasterError, match="too large for dB"):
        scaled(path)
    put(
        tmp_path / "a.tif.aux.xml",
        '<PAMDataset><PAMRasterBand band="1"><Scale>0.01</Scale></PAMRasterBand></PAMDataset>',
    )
    assert np.abs(scaled(path).astype(int) - CLEAN).mean() < 0.1


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("names", [("VH", "angle", "VV"), (None, "angle", None)])
def test_an_empty_band_gives_way_unless_it_was_asked_for(tmp_path, fill, names):
    path = write_raster(tmp_path / "a.tif", [AMPLITUDE * fill, AMPLITUDE * 0 + 35, AMPLITUDE], names)
    assert gap(scaled(path), CLEAN) <= 1
    assert gap(scaled(np.stack([AMPLITUDE * fill, AMPLITUDE])), CLEAN) <= 1
    assert not scaled(path, band=1).any()


def test_choosing_a_band_reads_one_row_of_a_full_scene(tmp_path, monkeypatch):
    windows, read = [], FilePlane.read
    monkeypatch.setattr(FilePlane, "read", lambda plane, *window: windows.append(window) or read(plane, *window))
    with open_scene(write_raster(tmp_path / "a.tif", np.uint16([AMPLITUDE] * 2), ("VV", "VH")), Scaling()):
        assert windows == [(0, 0, 520, 1)]


@pytest.mark.parametrize(("unit", "convert"), [(Unit.POWER, np.square), (Unit.DB, lambda a: 20 * np.log10(a))])
def test_amplitude_is_linear_with_nan_for_fill(unit, convert):
    with open_scene(np.pad(convert(AMPLITUDE), 2, constant_values=-9999), Scaling(), unit=unit) as scene:
        found = scene.amplitude(Window(0, 1, 30, 20))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.pad(AMPLITUDE, 2, constant_values=np.nan)[1:20, :30], rtol=1e-5)


def test_the_amplitude_of_a_display_image_keeps_black(tmp_path):
    with open_scene(write_raster(tmp_path / "a.tif", np.uint8([[0, 9, 255]]), nodata=9), Scaling()) as scene:
        np.testing.assert_array_equal(scene.amplitude(Window(0, 0, 3, 1)), [[0, np.nan, 255]])


@pytest.mark.parametrize(
    ("tag", "text", "expected"),
    [
        ("ACQUISITION_START_TIME", "2022-06-12T17:33:29.384150", "2022-06-12T17:33:29Z"),
        ("ZERO_DOPPLER_START_TIME", "2022-06-12T17:33:29.384150Z", "2022-06-12T17:33:29Z"),
        ("acquisition_start_utc", "2022-06-13 01:33:29+08:00", "2022-06-12T17:33:29Z"),
        (
            "TIFFTAG_IMAGEDESCRIPTION",
            '{"collect": {"start_timestamp": "2022-06-12T17:33:29.1Z"}}',
            "2022-06-12T17:33:29Z",
        ),
        ("TIFFTAG_DATETIME", "2022:06:12 17:33:29", None),
        ("ACQUISITION_START_TIME", "2022-06-12", None),
        ("ACQUISITION_START_TIME", "UNK", None),
    ],
)
def test_only_an_acquisition_time_is_the_time(tmp_path, tag, text, expected):
    path = write_raster(tmp_path / "a.tif", CLEAN, transform=rasterio.Affine.scale(2))
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(**{tag: text})
    with open_scene(path, Scaling()) as scene:
        assert scene.time == expected


@pytest.mark.parametrize("share", [3, 10])
def test_power_with_the_zeros_of_noise_removal_is_power(share):
    power = AMPLITUDE**2
    with open_scene((power - np.percentile(power, share)).clip(0), Scaling()) as scene:
        assert scene.unit is Unit.POWER


def test_small_chips_that_are_mostly_ship_are_amplitude(real_data):
    units = []
    for path in (real_data / "opensarship/chips").glob("84AB_*.tif"):
        for band in (1, 2):
            with open_scene(path, Scaling(), band) as scene:
                units.append(scene.unit)
    assert len(units) == 50
    assert units.count(Unit.AMPLITUDE) >= 48


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_small_chips_in_uncalibrated_db_are_db(real_data):
    units = []
    for path in (real_data / "opensarship/chips").glob("84AB_*.tif"):
        with rasterio.open(path) as chip:
            for amplitude in chip.read():
                with open_scene(20 * np.log10(amplitude), Scaling()) as scene:
                    units.append(scene.unit)
    assert units == [Unit.DB] * 50


@given(st.integers(0, 10**6), st.floats(12, 60))
def test_small_chips_of_smooth_dim_amplitude_are_not_db(seed, sea):
    chip = sea * np.sqrt(np.random.default_rng(seed).gamma(16, 1 / 16, (96, 96)))
    with open_scene(chip, Scaling()) as scene:
        assert scene.unit is Unit.AMPLITUDE
