import shutil
import socket
import zipfile

import numpy as np
import pytest
import rasterio
from pyproj import Geod, Transformer
from rasterio.windows import Window as Box
from support import put, scaled, write_raster

from sar_yolo import detect
from sar_yolo.api import gather
from sar_yolo.card import Scaling
from sar_yolo.errors import RasterError
from sar_yolo.raster.scene import Window, open_scene
from sar_yolo.raster.sources import distinct, expand

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

NAME = "S1A_IW_GRDH_1SDV_20220612T173329_20220612T173354_043633_05359A_EA25"
GEOD = Geod(ellps="WGS84")
SPACING = 100
PIXELS = dict(zip(("vh", "vv"), np.random.default_rng(0).integers(1, 999, (2, 200, 300), np.uint16), strict=True))
PARTS = {
    "Measurement": "measurement/s1a-iw-grd-{}-001.tiff",
    "Product": "annotation/s1a-iw-grd-{}-001.xml",
    "Calibration": "annotation/calibration/calibration-s1a-iw-grd-{}-001.xml",
}
OFF_BERGEN, LAKE_VICTORIA = (-2.0, 60.5), (28.5, -1.5)  # of the point below the satellite


def imaged(x, y, height=0, nadir=OFF_BERGEN, heading=0):
    """(lon, lat, incidence) of what a right-looking radar images at a pixel, if that stands at `height`.

    The pixel gives the slant range, and the place is searched for in Earth-centred coordinates.
    """
    to_xyz = Transformer.from_crs(4979, 4978, always_xy=True).transform
    x, y, height = (np.array(v, float) for v in np.broadcast_arrays(x, y, height))
    lon, lat, back = GEOD.fwd(*(np.full(x.shape, v) for v in (*nadir, heading)), y * SPACING)
    satellite = np.array(to_xyz(lon, lat, x * 0 + 700e3))

    def sight(ground, height):
        return satellite - to_xyz(*GEOD.fwd(lon, lat, back - 90, ground)[:2], height)

    ground = 400e3 + x * SPACING
    slant = np.linalg.norm(sight(ground, x * 0), axis=0)
    for _ in range(12):
        ground = ground + (slant - np.linalg.norm(sight(ground, height), axis=0)) / 0.55
    up = sight(ground, height) - sight(ground, height + 1)
    incidence = np.degrees(np.arccos((up * sight(ground, height)).sum(axis=0) / slant))
    return *GEOD.fwd(lon, lat, back - 90, ground)[:2], incidence


def write_product(root, height=0, pixels=PIXELS, kind="GRD", **orbit):
    folder = root / f"{NAME}.SAFE"
    x, y = (v.ravel() for v in np.meshgrid(np.linspace(0, 299, 7), np.linspace(0, 199, 5)))
    heights = np.broadcast_to(height, (5, 7)).ravel()
    grid = "".join(
        "<geolocationGridPoint><pixel>{}</pixel><line>{}</line><height>{}</height><longitude>{}</longitude>"
        "<latitude>{}</latitude><incidenceAngle>{}</incidenceAngle></geolocationGridPoint>".format(*row)
        for row in zip(x, y, heights, *imaged(x, y, heights, **orbit), strict=True)
    )
    units = metadata = objects = ""
    for name, values in pixels.items():
        write_raster(folder / PARTS["Measurement"].format(name), values, blockysize=1)
        put(folder / PARTS["Calibration"].format(name), "<calibration></calibration>")
        put(
            folder / PARTS["Product"].format(name),
            f"<product><adsHeader><productType>{kind}</productType><polarisation>{name.upper()}</polarisation>"
            f"<swath>IW</swath></adsHeader><imageAnnotation><imageInformation><rangePixelSpacing>{SPACING}"
            "</rangePixelSpacing><numberOfSamples>300</numberOfSamples><numberOfLines>200</numberOfLines>"
            "<outputPixels>16 bit Unsigned Integer</outputPixels></imageInformation></imageAnnotation>"
            f"<geolocationGrid><geolocationGridPointList>{grid}</geolocationGridPointList></geolocationGrid></product>",
        )
        units += (
            f'<xfdu:contentUnit unitType="Measurement Data Unit" dmdID="{name}ProductNote {name}CalibrationNote">'
            f'<dataObjectPointer dataObjectID="{name}Measurement"/></xfdu:contentUnit>'
        )
        for part, path in PARTS.items():
            key = name + part
            metadata += f'<metadataObject ID="{key}Note"><dataObjectPointer dataObjectID="{key}"/></metadataObject>'
            objects += (
                f'<dataObject ID="{key}" repID="s1Level1{part}Schema"><byteStream>'
                f'<fileLocation href="./{path.format(name)}"/></byteStream></dataObject>'
            )
    put(
        folder / "manifest.safe",
        '<xfdu:XFDU xmlns:xfdu="urn:ccsds:schema:xfdu:1" xmlns:safe="safe"><informationPackageMap>'
        f"<xfdu:contentUnit>{units}</xfdu:contentUnit></informationPackageMap><metadataSection>{metadata}"
        f"<safe:productType>{kind}</safe:productType><safe:acquisitionPeriod><safe:startTime>"
        "2022-06-12T17:33:29.384150</safe:startTime></safe:acquisitionPeriod></metadataSection>"
        f"<dataObjectSection>{objects}</dataObjectSection></xfdu:XFDU>",
    )
    put(folder / "preview/quick-look.png", "x")
    put(folder / "preview/icons/logo.png", "x")
    return folder


def zipped(folder):
    return folder.parent / shutil.make_archive(str(folder.with_suffix("")), "zip", folder.parent, folder.name)


def part(folder, name, polarisation):
    return folder / PARTS[name].format(polarisation)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def pixels_of(source, band=None):
    with open_scene(source, Scaling(), band) as scene:
        return scene.amplitude(Window(0, 0, 300, 200))


def error_m(source, height=0, **orbit):
    """How far from the truth the product puts ships that float at `height`."""
    xy = np.random.default_rng(0).uniform((0, 0), (300, 200), (50, 2))
    with open_scene(source, Scaling()) as scene:
        return GEOD.inv(*scene.georeference.locate(xy).T, *imaged(*xy.T, height, **orbit)[:2])[2].max()


FORMS = {
    "folder": lambda folder: folder,
    "zip": zipped,
    "manifest": lambda folder: folder / "manifest.safe",
    "measurement": lambda folder: part(folder, "Measurement", "vh"),
}
FOLDER_AND_ZIP = pytest.mark.parametrize("form", [FORMS["folder"], zipped], ids=["folder", "zip"])
COAST = np.where(np.arange(7) > 2, np.random.default_rng(0).uniform(200, 1000, (5, 7)), 0)


@pytest.fixture
def product(tmp_path):
    return write_product(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_the_pixels_the_time_and_the_place(tmp_path, form):
    source = FORMS[form](write_product(tmp_path / "船 [1]: a?b#c!", COAST))
    with open_scene(source, Scaling()) as scene:
        assert (scene.time, scene.plane.band, scene.unit) == ("2022-06-12T17:33:29Z", "band VH", "amplitude")
    assert (pixels_of(source) == PIXELS["vh"]).all()
    assert error_m(source) < 8


@FOLDER_AND_ZIP
def test_a_band_is_a_polarisation(product, form):
    assert (pixels_of(form(product), "VV") == PIXELS["vv"]).all()
    assert (pixels_of(form(product), 2) == PIXELS["vv"]).all()
    with pytest.raises(RasterError, match=r"no band HH; it has 1 \(VH\), 2 \(VV\)"):
        scaled(form(product), band="HH")


def test_a_measurement_file_is_its_own_polarisation(product, monkeypatch):
    path = part(product, "Measurement", "vv")
    monkeypatch.chdir(path.parent)
    assert (pixels_of(path.relative_to(path.parent)) == PIXELS["vv"]).all()
    with pytest.raises(RasterError, match="no band VH"):
        scaled(path, band="VH")


def test_an_empty_polarisation_gives_way(tmp_path):
    assert (pixels_of(write_product(tmp_path, pixels=PIXELS | {"vh": PIXELS["vh"] * 0})) == PIXELS["vv"]).all()


@pytest.mark.parametrize("heading", [-12, 192], ids=["ascending", "descending"])
@pytest.mark.parametrize("height", [COAST, np.linspace(250, 750, 5)[:, None]], ids=["terrain", "mean of each row"])
def test_ships_stay_at_sea_level_under_a_raised_grid(tmp_path, heading, height):
    orbit = {"heading": heading, "nadir": OFF_BERGEN if heading < 0 else (12, 60)}
    assert error_m(write_product(tmp_path, height, **orbit), **orbit) < 8  # over 1,000 m without the correction


def test_ships_on_a_high_lake_stay_on_it(tmp_path):
    assert error_m(write_product(tmp_path, 1134, nadir=LAKE_VICTORIA), 1134, nadir=LAKE_VICTORIA) < 8


def test_a_product_across_the_antimeridian(tmp_path):
    assert error_m(write_product(tmp_path, COAST, nadir=(176.05, -17)), nadir=(176.05, -17)) < 8


@FOLDER_AND_ZIP
@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("polarisation", ["vh", "vv"])
def test_a_missing_part_is_named_unless_another_band_is_wanted(product, form, name, polarisation):
    part(product, name, polarisation).unlink()
    other = "vv" if polarisation == "vh" else "vh"
    with pytest.raises(RasterError, match=f"{PARTS[name].format(polarisation)} is missing.*band {other.upper()} can"):
        scaled(form(product))
    assert (pixels_of(form(product), other) == PIXELS[other]).all()


@FOLDER_AND_ZIP
@pytest.mark.parametrize("name", [*(path.format("vh") for path in PARTS.values()), "manifest.safe"])
def test_a_truncated_part_is_named_before_any_pixel_is_read(product, form, name):
    halve(product / name)
    with pytest.raises(RasterError, match=f"{name} is truncated"), open_scene(form(product), Scaling()):
        pass


@FOLDER_AND_ZIP
def test_a_missing_manifest_is_named(product, tmp_path, form):
    (product / "manifest.safe").unlink()
    source = form(product)
    if source != product:
        shutil.rmtree(product)
    assert expand(tmp_path) == [source]
    with pytest.raises(RasterError, match=r"manifest\.safe"):
        scaled(source)


def test_a_truncated_zip_is_found_and_named(product, tmp_path):
    path = zipped(product).rename(tmp_path / "download.zip")
    halve(path)
    shutil.rmtree(product)
    assert expand(tmp_path) == [path]
    with pytest.raises(RasterError, match=r"download\.zip: the zip is truncated"):
        scaled(path)


def test_a_zip_with_one_altered_pixel_is_refused(product, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for file in product.rglob("*.*"):
            archive.write(file, file.relative_to(product.parent))
    row = PIXELS["vh"][100].tobytes()
    path.write_bytes(path.read_bytes().replace(row, b"\xff\x7f" + row[2:]))
    with pytest.raises(RasterError, match=r"measurement/.*vh.* is truncated or damaged: Bad CRC"):
        pixels_of(path)


def test_a_measurement_of_another_size_is_refused(product):
    write_raster(part(product, "Measurement", "vh"), PIXELS["vh"][:100])
    with pytest.raises(RasterError, match=r"vh-001\.tiff does not match its annotation"):
        scaled(product)


def test_an_annotation_without_a_grid_is_refused(product):
    path = part(product, "Product", "vh")
    path.write_text(path.read_text().replace("geolocationGridPoint>", "other>"))
    with pytest.raises(RasterError, match=r"vh-001\.xml has no usable geolocation grid"):
        scaled(product)


def test_slc_is_refused(tmp_path):
    with pytest.raises(RasterError, match="SLC products are not read; use a Sentinel-1 GRD"):
        scaled(write_product(tmp_path, kind="SLC"))


@FOLDER_AND_ZIP
@pytest.mark.parametrize("prefix", ["{url}/", "/vsicurl/{url}/", "{folder}/", "./../", "a/../../", "..\\"])
def test_a_manifest_cannot_leave_its_product(product, tmp_path, form, prefix):
    shutil.copytree(product / "measurement", tmp_path / "measurement")
    with socket.create_server(("127.0.0.1", 0)) as server:
        prefix = prefix.format(url=f"http://127.0.0.1:{server.getsockname()[1]}", folder=tmp_path)
        manifest = product / "manifest.safe"
        manifest.write_text(manifest.read_text().replace("./measurement/", f"{prefix}measurement/"))
        with pytest.raises(RasterError, match="outside the product"):
            scaled(form(product))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_measurement_must_be_a_tiff(product):
    put(
        part(product, "Measurement", "vh"),
        '<VRTDataset rasterXSize="300" rasterYSize="200"><VRTRasterBand/></VRTDataset>',
    )
    with pytest.raises(RasterError, match="not a TIFF"):
        scaled(product)


def test_what_a_shell_expands_is_searched_once(product, tmp_path):
    archive, tile = zipped(product), write_raster(tmp_path / "a.tif", PIXELS["vh"])
    sidecars = [write_raster(tmp_path / name, PIXELS["vh"]) for name in ("a.tif.ovr", "a.tif.aux.xml")]
    assert gather([archive, product, tile, *sidecars]) == [product, tile]
    assert gather(sorted(product.glob("measurement/*"))) == [product]


def test_each_product_is_found_once(product, tmp_path):
    archive, tile = zipped(product), write_raster(tmp_path / "a.tif", PIXELS["vh"])
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as photos:
        photos.write(tile, "a.tif")
    for source in (tmp_path, tmp_path / "*", tmp_path / "**"):
        assert sorted(expand(source)) == [product, tile]
    for source in (product, product / "*", product / "measurement", tmp_path / "**/*.tiff", tmp_path / "*/*.safe"):
        assert expand(source) == [product]
    assert expand(tmp_path / "**/*vv*") == [part(product, "Measurement", "vv")]
    assert expand(tmp_path / "*.zip") == [archive]
    assert distinct([product, product / "manifest.safe"]) == [product]
    with pytest.raises(RasterError, match="holds no rasters"):
        expand(tmp_path / "**/*.png")
    with pytest.raises(RasterError, match="holds no Sentinel-1 product"):
        scaled(tmp_path / "photos.zip")


def test_a_real_product_without_pixels(real_data):
    with pytest.raises(RasterError, match=r"without_pixels\.zip: incomplete product: measurement/s1a.*tiff is missing"):
        detect(real_data / "rasters/s1_safe_without_pixels.zip")


def test_real_metadata_with_the_anchorage(real_data, tmp_path):
    folder = tmp_path / f"{NAME}.SAFE"
    for source in (metadata := real_data / "rasters/s1_anchorage_metadata").rglob("*.*"):
        put(folder / source.relative_to(metadata), source.read_text())
    with rasterio.open(real_data / "rasters/s1_anchorage_dn.tif") as dataset:
        pixels = dataset.read(1)
    (folder / "measurement").mkdir()
    for annotation in folder.glob("annotation/*.xml"):
        options = {"width": 26316, "height": 16683, "count": 1, "dtype": "uint16", "tiled": True, "sparse_ok": True}
        with rasterio.open(folder / f"measurement/{annotation.stem}.tiff", "w", **options) as dataset:
            dataset.write(pixels, 1, window=Box(4000, 4000, 1000, 1000))
    ships = np.loadtxt(real_data / "rasters/s1_anchorage_ships.csv", delimiter=",", skiprows=1) + 4000
    with rasterio.open(folder) as dataset, rasterio.transform.GCPTransformer(dataset.gcps[0], tps=True) as spline:
        expected = spline.xy(ships[:, 1], ships[:, 0], offset="ul")
    with open_scene(folder, Scaling(), "VV") as scene:
        assert scene.time == "2022-06-12T17:33:29Z"
        assert (scene.amplitude(Window(4000, 4000, 5000, 5000)) == pixels).all()
        assert GEOD.inv(*scene.georeference.locate(ships).T, *expected)[2].max() < 5
