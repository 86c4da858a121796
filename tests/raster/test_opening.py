import os
import re
import socket
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.shutil import copy
from rasterio.vrt import WarpedVRT
from seas import CFAR, write_scene
from support import put, scaled, write_raster

from sar_yolo.errors import RasterError
from sar_yolo.raster.sources import distinct, expand
from sar_yolo.raster.vrt import vrt_sources

PIXELS = np.random.default_rng(0).integers(0, 255, (200, 300), np.uint8)


def vrt(source, relative=1):
    return (
        '<VRTDataset rasterXSize="300" rasterYSize="200"><VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
        f'<SourceFilename relativeToVRT="{relative}">{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


@pytest.mark.parametrize("options", [{"tiled": True}, {"compress": "deflate"}, {"bigtiff": "yes"}, {"blockysize": 1}])
def test_every_tiff_layout_and_a_vrt_of_it(tmp_path, options):
    put(tmp_path / "a.vrt", vrt("船 [1].TIF"))
    assert (scaled(write_raster(tmp_path / "船 [1].TIF", PIXELS, **options)) == PIXELS).all()
    assert (scaled(tmp_path / "a.vrt") == PIXELS).all()


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
def test_a_truncated_image_is_an_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_raster(path, PIXELS) if suffix == ".tif" else cv2.imwrite(str(path), PIXELS)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(RasterError, match=rf"a{suffix}: truncated or damaged"):
        scaled(path)


@pytest.mark.parametrize(("content", "cause"), [("", "empty"), ("<html>Sign in</html>", "not a TIFF")])
def test_other_content_is_named(tmp_path, content, cause):
    put(tmp_path / "a.tif", content)
    with pytest.raises(RasterError, match=f"a.tif: .*{cause}"):
        scaled(tmp_path / "a.tif")


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
@pytest.mark.parametrize("name", ["remote.vrt", "outer.vrt", "disguised.tif"])
def test_a_vrt_cannot_reach_the_network(tmp_path, prefix, name):
    with socket.create_server(("127.0.0.1", 0)) as server:
        remote = vrt(f"{prefix}http://127.0.0.1:{server.getsockname()[1]}/a.tif", relative=0)
        put(tmp_path / "remote.vrt", remote)
        put(tmp_path / "disguised.tif", remote)
        put(tmp_path / "outer.vrt", vrt("disguised.tif"))
        with pytest.raises(RasterError, match=r"not a local file|not a TIFF"):
            scaled(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def warped(transformer):
    return (
        '<VRTDataset rasterXSize="300" rasterYSize="200" subClass="VRTWarpedDataset">'
        '<VRTRasterBand dataType="Byte" band="1" subClass="VRTWarpedRasterBand"/><GDALWarpOptions>'
        f'<SourceDataset relativeToVRT="1">a.tif</SourceDataset><Transformer>{transformer}</Transformer>'
        "</GDALWarpOptions></VRTDataset>"
    )


def metadata(domain, **items):
    entries = "".join(f'<MDI key="{key}">{value}</MDI>' for key, value in items.items())
    return f'<Metadata domain="{domain}">{entries}</Metadata>'


def remote_files(url):
    """Each way for the files of a raster to name an address. The first file is the one to search."""
    shrunk = vrt("a.tif").replace(
        "</SimpleSource>",
        '<SrcRect xOff="0" yOff="0" xSize="300" ySize="200"/><DstRect xOff="0" yOff="0" xSize="30" ySize="20"/>'
        "</SimpleSource>",
    )
    remote = vrt(url, 0).replace("<VRTRasterBand", metadata("", INTERNAL_MASK_FLAGS_1=2) + "<VRTRasterBand")
    grid = dict.fromkeys(["X_BAND", "Y_BAND", "PIXEL_STEP", "LINE_STEP"], 1) | {"PIXEL_OFFSET": 0, "LINE_OFFSET": 0}
    grid |= {"X_DATASET": url, "Y_DATASET": url}
    rpc = {f"{side}_{part}_COEFF": "1 " * 20 for side in ("LINE", "SAMP") for part in ("NUM", "DEN")}
    rpc |= {f"{axis}_{term}": 1 for axis in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT") for term in ("OFF", "SCALE")}
    arguments = "".join(
        f'<Argument name="{term}_dataset_filename_1">{url}</Argument>'
        f'<Argument name="{term}_dataset_band_1">1</Argument>'
        for term in ("gain", "offset")
    )
    return {
        "attribute": {"a.vrt": vrt("a.tif").replace("<SimpleSource>", f'<SimpleSource SourceFilename="{url}">')},
        "look-alike": {"a.vrt": vrt(url, 0)},
        "mask": {"a.tif": None, "a.tif.msk": remote},
        "overview": {"a.vrt": shrunk, "a.tif.ovr": remote.replace('"300"', '"30"', 1).replace('"200"', '"20"', 1)},
        "named overview": {
            "a.vrt": shrunk,
            "a.tif.aux.xml": f"<PAMDataset>{metadata('OVERVIEWS', OVERVIEW_FILE=url)}</PAMDataset>",
        },
        "root path": {
            "a.vrt": vrt("b.vrt").replace(
                "</SimpleSource>", f'<OpenOptions><OOI key="ROOT_PATH">{url}</OOI></OpenOptions></SimpleSource>'
            ),
            "b.vrt": vrt("a.tif"),
        },
        "geolocation": {
            "a.vrt": warped(f"<GeoLocTransformer>{metadata('', **grid)}</GeoLocTransformer>")
        },
        "terrain": {"a.vrt": warped(f"<RPCTransformer><DEMPath>{url}</DEMPath>{metadata('', **rpc)}</RPCTransformer>")},
        "reprojection": {
            "a.vrt": warped(
                f"<ReprojectionTransformer><SourceSRS>{url}</SourceSRS><TargetSRS>{url}</TargetSRS>"
                "</ReprojectionTransformer>"
            )
        },
        "crs": {"a.vrt": vrt("a.tif").replace("<VRTRasterBand", f"<SRS>{url}</SRS><VRTRasterBand")},
        "crs in a sidecar": {"a.tif": None, "a.tif.aux.xml": f"<PAMDataset><SRS>{url}</SRS></PAMDataset>"},
        "processing": {
            "a.vrt": '<VRTDataset subClass="VRTProcessedDataset"><Input><SourceFilename>a.tif</SourceFilename></Input>'
            f"<ProcessingSteps><Step><Algorithm>LocalScaleOffset</Algorithm>{arguments}</Step></ProcessingSteps>"
            "</VRTDataset>"
        },
    }  # fmt: skip


@pytest.mark.parametrize("way", remote_files(""))
def test_no_part_of_a_raster_makes_gdal_fetch(cli, monkeypatch, way):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_scene("a.tif", PIXELS)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/b.tif"
        files = remote_files(url)[way]
        if way == "look-alike":
            write_raster(Path(url).absolute(), PIXELS)
        for name in filter(files.get, files):
            put(Path(name), files[name])
        cli("predict", next(iter(files)), *CFAR)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_vrt_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    write_raster(tmp_path / "a.tif", PIXELS)
    code = f"def f(*args, **options): open(r'{tmp_path}/ran', 'w')"
    band = (
        'band="1" subClass="VRTDerivedRasterBand"><PixelFunctionType>f</PixelFunctionType>'
        f"<PixelFunctionLanguage>Python</PixelFunctionLanguage><PixelFunctionCode>{code}</PixelFunctionCode>"
    )
    put(tmp_path / "a.vrt", vrt("a.tif").replace('band="1">', band))
    with pytest.raises(RasterError):
        scaled(tmp_path / "a.vrt")
    assert not (tmp_path / "ran").exists()


def test_a_warped_vrt_and_the_sidecars_that_gdal_writes_are_read(tmp_path):
    path = write_scene(tmp_path / "a.tif", PIXELS)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True), rasterio.open(path, "r+") as dataset:
        dataset.write_mask(PIXELS > 9)
        dataset.build_overviews([2])
    assert {"a.tif.msk", "a.tif.ovr"} <= {file.name for file in tmp_path.iterdir()}
    assert (scaled(path) == PIXELS * (PIXELS > 9)).all()
    with rasterio.open(path) as dataset, WarpedVRT(dataset) as view:
        copy(view, tmp_path / "a.vrt", driver="VRT")
    assert (scaled(tmp_path / "a.vrt") == PIXELS * (PIXELS > 9)).all()


def test_leftover_metadata_and_empty_sidecars_do_no_harm(tmp_path):
    path = write_scene(tmp_path / "a.tif", PIXELS)
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(SourceFilename="product.zip")
        dataset.update_tags(ns="GEOLOCATION", X_DATASET='NETCDF:"a.nc":lon')
    copy(path, tmp_path / "a.vrt", driver="VRT")
    for name in ("a.tif.msk", "a.tif.ovr"):
        put(tmp_path / name, "")
    assert (scaled(tmp_path / "a.vrt") == PIXELS).all()


@pytest.mark.filterwarnings("error")
def test_a_raster_with_no_georeference_gives_no_python_warning(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PIXELS)
    assert (scaled(tmp_path / "a.png") == PIXELS).all()


def test_a_vrt_of_itself_is_refused(tmp_path):
    put(tmp_path / "a.vrt", vrt("a.vrt"))
    with pytest.raises(RasterError, match="nested past the limit"):
        scaled(tmp_path / "a.vrt")


def test_vrts_that_multiply_each_other_are_refused(tmp_path):
    write_raster(tmp_path / "4.tif", PIXELS)
    for level in range(4):
        text = vrt(f"{level + 1}.{'vrt' if level < 3 else 'tif'}")
        put(tmp_path / f"{level}.vrt", re.sub("<SimpleSource>.*</SimpleSource>", lambda found: found[0] * 20, text))
    with pytest.raises(RasterError, match="past the limit of 100,000 sources"):
        scaled(tmp_path / "0.vrt")


def test_a_folder_that_cannot_be_listed_is_told_of(tmp_path, monkeypatch, caplog):
    def scandir(path, real=os.scandir):
        if Path(path).name == "shut":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    for name in ("a.tif", "shut/b.tif"):
        put(tmp_path / name, "x")
    monkeypatch.setattr(os, "scandir", scandir)
    assert expand(tmp_path) == [tmp_path / "a.tif"]
    assert "shut: passed over: Permission denied" in caplog.text
    with pytest.raises(RasterError, match="File name too long"):
        expand("a" * 300)


def test_each_raster_is_found_once(tmp_path):
    for name in ("SHIP.TIF", "SHIP.TIF.aux.xml", "SHIP.TIF.ovr", "._SHIP.TIF", "deep/b [1].png", "notes.txt"):
        put(tmp_path / name, "x")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    both = [tmp_path / "SHIP.TIF", tmp_path / "deep/b [1].png"]
    assert expand(tmp_path) == both
    assert distinct([*expand(f"{tmp_path}/*"), *expand(both[1]), tmp_path / "deep/../SHIP.TIF"]) == both


def test_the_ogc_name_of_an_epsg_code_is_no_link(tmp_path):
    write_raster(tmp_path / "a.tif", PIXELS)
    path, name = tmp_path / "a.vrt", "http://www.opengis.net/def/crs/EPSG/0/32629"
    path.write_text(vrt("a.tif").replace("<VRTRasterBand", f"<SRS>{name}</SRS><VRTRasterBand"))
    assert [source.name for source in vrt_sources(path)] == ["a.tif"]
    path.write_text(path.read_text().replace("32629", "32629/more"))
    with pytest.raises(RasterError, match="its CRS is a link"):
        list(vrt_sources(path))
