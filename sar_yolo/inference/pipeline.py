"""Searches a scene: tiles, screen, network, merging. `predict` and `val` both run this.

The calling thread reads the scene once, from top to bottom, since GDAL's files belong to one thread. Others screen,
scale and run the strips before.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import shapely

from sar_yolo.host import cpu_count, take_one_core
from sar_yolo.inference.boxes import area, centres, intersection, suppress
from sar_yolo.inference.looks import COLUMNS, Look, Looker, data_area
from sar_yolo.inference.runtime import Runtime
from sar_yolo.inference.tiles import Tile, centred_on, cover, strips
from sar_yolo.raster.planes import Window
from sar_yolo.raster.scene import Scene, read_whole

MAX_THREADS = 8
AHEAD = 2  # strips that wait for the threads, which would run dry on open sea while this one reads and measures


class Found(NamedTuple):
    """Rows of x0, y0, x1, y1, score and class, best first, and the pixels that were searched and hold data."""

    boxes: np.ndarray
    area: shapely.Geometry


def search(
    scene: Scene,
    runtime: Runtime,
    conf: float,
    *,
    dense: bool = False,
    within: shapely.Geometry | None = None,
    examine: Callable[[Scene, np.ndarray], np.ndarray] = lambda scene, boxes: np.empty((len(boxes), 0)),
    advance: Callable[[float], None] = lambda share: None,
    limit: int | None = None,
) -> Found:
    """The boxes that score at least `conf`.

    Args:
        dense: Run the network everywhere. An image of one tile is never screened.
        within: Read only the tiles that meet this area of pixels, and report only the boxes centred in it.
        examine: Gives further columns for boxes, while their pixels are still in memory.
        advance: Hears of each share of the scene that is done.
        limit: See `Looker`.
    """
    looker, whole = Looker(runtime, conf, limit), cover(scene.shape)
    wanted = shapely.union_all(shapely.box(*np.transpose(scene.windows)))
    wanted = wanted if within is None else wanted.intersection(within)
    shapely.prepare(wanted)

    def finish(pixels: Scene, boxes: np.ndarray) -> np.ndarray:
        if within is not None:
            boxes = boxes[shapely.intersects_xy(wanted, *centres(boxes).T)]
        return np.column_stack([boxes[:, :-1], examine(pixels, boxes), boxes[:, -1]])

    if (zoom := runtime.card.zoom(scene.shape)) != 1:
        held = scene.held(everything := Window(0, 0, *scene.shape[::-1]))
        pixels = read_whole(held, zoom)
        boxes = looker.run([pixels])[0]
        boxes[:, :4] *= np.tile(np.divide(scene.shape, pixels.shape)[::-1], 2)
        advance(1.0)
        return Found(finish(held, boxes)[:, :-1], wanted.intersection(data_area(held, everything)))

    meets = shapely.intersects(wanted, shapely.box(*np.transpose([tile.core for tile in whole])))
    tiles = [tile for tile, is_wanted in zip(whole, meets, strict=True) if is_wanted]
    found, areas = [finish(scene, np.empty((0, COLUMNS)))], []
    pieces: dict[Tile, list[np.ndarray]] = defaultdict(list)
    for strip, looks in _look_at(scene, tiles, looker, dense or len(whole) == 1):
        uncut = []
        for look in looks:
            boxes = look.boxes[look.tile.owns(look.boxes)]
            cut = look.tile.cuts(boxes)
            uncut.append(boxes[~cut])
            areas.append(look.area)
            for piece in boxes[cut]:
                pieces[centred_on(piece, scene.shape)].append(piece)
        found.append(finish(strip, np.concatenate(uncut)))
        advance(len(looks) / len(tiles))

    # A ship longer than the overlap may be whole in no tile. A second look, centred on its piece, sees all of it.
    for strip, looks in _look_at(scene, sorted(pieces, key=lambda tile: tile.window[1::-1]), looker, True):
        for look in looks:
            boxes, stack = look.boxes[:, None], np.array(pieces[look.tile])
            explains = intersection(boxes, stack) > 0.5 * np.minimum(area(boxes), area(stack))
            found.append(finish(strip, look.boxes[explains.any(axis=1) & ~look.tile.cuts(look.boxes)]))
    boxes = np.concatenate(found) if len(whole) == 1 else suppress(np.concatenate(found))
    return Found(boxes[:, :-1], shapely.union_all(areas).intersection(wanted))


def _look_at(scene: Scene, tiles: list[Tile], looker: Looker, dense: bool) -> Iterator[tuple[Scene, list[Look]]]:
    """Each strip of neighbouring tiles, held in memory, with what was found in them."""

    def hold(row: list[Tile]) -> Scene:
        return scene.held(Window(*row[0].window[:2], *row[-1].window[2:]))

    if len(tiles) == 1:
        yield (strip := hold(tiles)), looker.look(strip, tiles, dense)
        return
    if not tiles:
        return
    size = looker.runtime.batch
    threads = min(cpu_count(), MAX_THREADS, len(tiles))
    # A tile for each core is a fifth faster than all the cores on each tile.
    pool = ThreadPoolExecutor(threads, initializer=take_one_core if threads == cpu_count() else None)
    queue: list[tuple[Scene, list[Future[list[Look]]]]] = []

    def oldest() -> tuple[Scene, list[Look]]:
        strip, futures = queue.pop(0)
        return strip, [look for future in futures for look in future.result()]

    try:
        for row in strips(tiles):
            strip = hold(row)
            batches = (row[start : start + size] for start in range(0, len(row), size))
            queue.append((strip, [pool.submit(looker.look, strip, batch, dense) for batch in batches]))
            if len(queue) > AHEAD:
                yield oldest()
        while queue:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
