"""`predict` and `demo`."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sar_yolo.cli.console import count, fail, progress_bar, say
from sar_yolo.cli.options import Device, Weights
from sar_yolo.errors import RasterError
from sar_yolo.files import unused_path, write_atomically
from sar_yolo.host import keep_freed_memory, loading_for_good


def predict(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="Rasters, Sentinel-1 products, folders or globs.")
    ],
    out: Annotated[
        str | None,
        typer.Option(
            "--out", "-o", metavar="OUT",
            help="A .geojson, .gpkg, .csv, .png or .html file for all sources; DIR/ for one GeoJSON each, skipping "
            "those that are finished; or - for stdout. Default: ships.geojson, numbered if that is taken.",
        ),
    ] = None,
    weights: Weights = None,
    conf: Annotated[float | None, typer.Option(help="The lowest score to report. Default: the model's own.")] = None,
    device: Device = None,
    band: Annotated[str | None, typer.Option(help="A band's number from 1, or its name, such as VV.")] = None,
    unit: Annotated[str | None, typer.Option(help="amplitude, power, db or display. Default: found out.")] = None,
    pixel_size: Annotated[
        float | None, typer.Option(metavar="M", help="Metres in a pixel, to measure hulls with no georeferencing.")
    ] = None,
    land_mask: Annotated[
        str, typer.Option(metavar="auto|none|FILE", help="The bundled map, no map, or your own land polygons.")
    ] = "auto",
    aoi: Annotated[str | None, typer.Option(metavar="FILE", help="Search only what these polygons cover.")] = None,
    mosaic: Annotated[bool, typer.Option("--mosaic", help="Search tiles that touch on one grid as one scene.")] = False,
    dense: Annotated[bool, typer.Option("--dense", help="Run the network on every pixel, with no screen.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page on which to check each ship by eye.")
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Search so many scenes side by side.")] = 1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Search on this Dask cluster.")] = None,
) -> None:  # fmt: skip
    """Find the ships in rasters.

    \b
    Example: sar-yolo predict scene.tif tiles/ -o ships.geojson --report ships.html
    """
    started = time.perf_counter()
    with loading_for_good():
        import cv2

        from sar_yolo.batch.run import Run
        from sar_yolo.cli.targets import Targets
        from sar_yolo.detector import Options
        from sar_yolo.output.detections import Detections, Failure
        from sar_yolo.raster.sources import distinct, expand

    # Here, since these hold for the whole process. Tiles fill the cores, so OpenCV's threads would only wait for them.
    keep_freed_memory()
    cv2.setNumThreads(1)
    options = Options(
        weights=weights, conf=conf, device=device, band=band, unit=unit, pixel_size=pixel_size, land_mask=land_mask,
        aoi=aoi, dense=dense,
    )  # fmt: skip
    targets, named, failures = Targets(out, report), [], []

    def record(source: str, error: RasterError) -> None:
        fail(error)
        failures.append(Failure(source, str(error).removeprefix(f"{source}: ")))

    for source in sources:
        try:
            named += expand(source)
        except RasterError as error:
            record(source, error)
    run = Run(distinct(named), options, mosaic=mosaic, jobs=jobs, scheduler=scheduler)
    if not run.scenes:
        raise typer.Exit(1)
    targets.check(run.scenes, options)

    parts, tally = [], Counter[str]()
    with progress_bar(len(run.scenes)) as advance, closing(run.outcomes(targets.folder, advance)) as outcomes:
        for outcome in outcomes:
            if isinstance(found := outcome.result, RasterError):
                record(outcome.source, found)
                continue
            unplaced = sum(ship.geometry is None for ship in found)
            tally.update(sources=1, ships=len(found), skipped=outcome.skipped, unplaced=unplaced)
            if targets.files or targets.stdout:
                parts.append(found)
    if not tally:
        raise typer.Exit(1)

    targets.write(Detections.join(parts, failures))
    notes = {
        "skipped as finished earlier": tally["skipped"],
        "failed": len(failures),
        "in pixels only, for lack of georeferencing": tally["unplaced"],
    }
    say(
        f"{count(tally['ships'], 'ship')} in {count(tally['sources'], 'source')}, "
        f"{time.perf_counter() - started:.1f} s, written to {targets}"
        + "".join(f"; {number:,} {note}" for note, number in notes.items() if number)
    )
    raise typer.Exit(1 if failures else 0)


def demo(
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The folder to write to. Default: demo, numbered if taken.")
    ] = None,
) -> None:
    """Simulate a small coastal scene, and find its ships with the bundled weights.

    Example: sar-yolo demo -o demo
    """
    from sar_yolo.api import detect
    from sar_yolo.inference.boxes import area, intersection
    from sar_yolo.raster.simulation import simulate

    folder = out or unused_path(Path("demo"))
    scene, result = folder / "simulated_scene.tif", folder / "simulated_ships.geojson"
    simulation = simulate()
    write_atomically(scene, simulation.to_geotiff())
    say(f"Wrote {scene}: a simulated scene with {count(len(simulation.boxes), 'ship')}, not real radar data")
    ships = detect(scene)
    ships.save(result)
    truth = simulation.boxes[:, None]
    found = int((intersection(truth, ships.boxes) > 0.5 * area(truth)).any(axis=1).sum())
    say(f"Found {found} of them and {count(max(len(ships) - found, 0), 'other object')}, written to {result}")
    ships.save(report := folder / "simulated_report.html")
    say(f"Wrote a report: open {report} in a browser to see each ship, or the other two files in a GIS")
