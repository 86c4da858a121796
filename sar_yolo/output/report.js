const $ = (selector) => document.querySelector(selector);
const { scenes, ships } = JSON.parse($("#data").textContent);
const [canvas, body, slider, chooser] = ["canvas", "#ships tbody", "#score", "#scene"].map($);
const pen = canvas.getContext("2d");
const YELLOW = "#ffd23c", BLUE = "#5cc8ff", SMALLEST_BOX = 10, LARGEST_ZOOM = 32;

for (const scene of scenes) scene.ships = [];
[...body.rows].forEach((row, index) => {
  row.ship = Object.assign(ships[index], { row, rank: index });
  scenes[row.ship.scene].ships.push(row.ship);
});

// The view: the scene's pixel at the middle of the canvas, and CSS pixels to each of the scene's.
let scene, overview, chosen, x, y, zoom, fitted, frame;
const isShown = (ship) => ship.score >= slider.valueAsNumber;
const size = () => [canvas.clientWidth, canvas.clientHeight];
const fittingZoom = ([x0, y0, x1, y1]) =>
  Math.min(canvas.clientWidth / (x1 - x0), canvas.clientHeight / (y1 - y0), LARGEST_ZOOM);

// The picture

function show(number) {
  if (!scenes[number] || scenes[number] === scene) return;
  scene = scenes[(chooser.selectedIndex = number)];
  overview = scene.image && Object.assign(new Image(), { onload: redraw, src: scene.image });
  $("#status").textContent = !overview ? "No picture: the source's pixels were not at hand"
    : scene.step > 1 ? `Reduced ${scene.step}×; zoom in for ships at full resolution` : "Full resolution";
  fit();
}

function look(toX, toY, toZoom) {
  if (!scene) return;
  const [x0, y0, x1, y1] = scene.view;
  [x, y, zoom, fitted] = [Math.min(Math.max(toX, x0), x1), Math.min(Math.max(toY, y0), y1), toZoom, false];
  redraw();
}

function fit() {
  if (!scene) return;
  const [x0, y0, x1, y1] = scene.view;
  look((x0 + x1) / 2, (y0 + y1) / 2, fittingZoom(scene.view));
  fitted = true;
}

const pan = (dx, dy) => look(x + dx / zoom, y + dy / zoom, zoom);

/** Zoom by `factor`, keeping still the point that lies (dx, dy) from the middle. */
function magnify(factor, dx = 0, dy = 0) {
  if (!scene) return;
  const next = Math.min(Math.max(zoom * factor, fittingZoom(scene.view) / 2), LARGEST_ZOOM);
  look(x + dx / zoom - dx / next, y + dy / zoom - dy / next, next);
}

/** Left, top, width and height of a box from the canvas's middle, at least `smallest` a side. */
function place([x0, y0, x1, y1], smallest = 0) {
  const [width, height] = [x1 - x0, y1 - y0].map((side) => Math.max(side * zoom, smallest));
  return [((x0 + x1) / 2 - x) * zoom - width / 2, ((y0 + y1) / 2 - y) * zoom - height / 2, width, height];
}

function redraw() {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    if (scene) draw();
  });
}

function draw() {
  const [width, height] = size(), ratio = devicePixelRatio, [x0, y0] = scene.view;
  [canvas.width, canvas.height] = [Math.round(width * ratio), Math.round(height * ratio)];
  pen.setTransform(ratio, 0, 0, ratio, canvas.width / 2, canvas.height / 2);
  const inSight = ([left, top, across, down]) =>
    left < width / 2 && top < height / 2 && left + across > -width / 2 && top + down > -height / 2;
  const visible = scene.ships.filter((ship) => isShown(ship) && inSight(place(ship.crop ?? ship.box, SMALLEST_BOX)));

  pen.imageSmoothingQuality = zoom * scene.step < 1 ? "medium" : "low";
  pen.imageSmoothingEnabled = zoom < 3 || scene.step > 1;
  if (overview?.naturalWidth) {
    const corner = [x0 + overview.naturalWidth * scene.step, y0 + overview.naturalHeight * scene.step];
    pen.drawImage(overview, ...place([x0, y0, ...corner]));
  }
  if (scene.step > 1 && zoom * scene.step > 2 && zoom > 0.5) {
    pen.imageSmoothingEnabled = zoom < 3;
    for (const ship of visible) {
      const image = ship.row.querySelector("img");
      if (image.complete && image.naturalWidth) pen.drawImage(image, ...place(ship.crop));
      else Object.assign(image, { onload: redraw, loading: "eager" });
    }
  }

  if (scene.outline.length) {  // shade what was not searched
    const outside = new Path2D();
    outside.rect(...place(scene.view));
    for (const ring of scene.outline) {
      ring.forEach(([px, py], index) => outside[index ? "lineTo" : "moveTo"]((px - x) * zoom, (py - y) * zoom));
    }
    pen.fillStyle = "#080b10b0";
    pen.fill(outside, "evenodd");
  }

  if (!$("#boxes").checked) return;
  pen.font = `600 11px ${getComputedStyle(canvas).fontFamily}`;
  const crowded = visible.length > 60 || zoom < 0.2;
  for (const ship of visible) if (ship !== chosen) mark(ship, YELLOW, crowded ? 1 : 1.5, crowded);
  if (visible.includes(chosen)) mark(chosen, BLUE, 2.5, false);
}

function mark(ship, colour, weight, modest) {
  const [left, top, across, down] = place(ship.box, SMALLEST_BOX / (modest ? 2 : 1));
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: weight });
  pen.strokeRect(left - weight / 2, top - weight / 2, across + weight, down + weight);
  if (modest) return;
  const label = [ship.row.querySelector(".score").textContent, left - weight, top - weight - 4];
  Object.assign(pen, { strokeStyle: "#000c", lineWidth: 3, lineJoin: "round" }).strokeText(...label);
  pen.fillText(...label);
  pen.lineJoin = "miter";
}

const fromMiddle = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];

/** Of the ships whose box is under the pointer, the one centred nearest to it. */
function shipAt(event) {
  const [px, py] = fromMiddle(event);
  let nearest, least = Infinity;
  for (const ship of scene?.ships.filter(isShown) ?? []) {
    const [left, top, across, down] = place(ship.box, 2 * SMALLEST_BOX);
    const [dx, dy] = [Math.abs(left + across / 2 - px), Math.abs(top + down / 2 - py)];
    if (dx <= across / 2 && dy <= down / 2 && Math.hypot(dx, dy) < least) [nearest, least] = [ship, Math.hypot(dx, dy)];
  }
  return nearest;
}

const pointers = new Map();
let travel;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, fromMiddle(event));
  travel = 0;
};
canvas.onpointermove = (event) => {
  const before = pointers.get(event.pointerId), now = fromMiddle(event);
  canvas.style.cursor = before ? "grabbing" : shipAt(event) ? "pointer" : "";
  if (!before) return;
  const other = [...pointers.values()].find((point) => point !== before);
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  if (other) magnify(apart(now, other) / apart(before, other) || 1, ...other);
  else pan(before[0] - now[0], before[1] - now[1]);
  travel += apart(now, before);
  pointers.set(event.pointerId, now);
};
canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
canvas.onclick = (event) => {
  const ship = travel < 5 && shipAt(event);
  if (!ship) return;
  choose(ship);
  ship.row.scrollIntoView({ block: "nearest" });
};
canvas.ondblclick = (event) => magnify(2, ...fromMiddle(event));
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  magnify(2 ** (-event.deltaY / (event.deltaMode ? 8 : 300)), ...fromMiddle(event));
}, { passive: false });
canvas.onkeydown = keys({
  ArrowLeft: () => pan(-80, 0), ArrowRight: () => pan(80, 0), ArrowUp: () => pan(0, -80), ArrowDown: () => pan(0, 80),
  "+": () => magnify(1.5), "=": () => magnify(1.5), "-": () => magnify(1 / 1.5), 0: fit,
});
$("#in").onclick = () => magnify(2);
$("#out").onclick = () => magnify(0.5);
$("#fit").onclick = fit;
$("#boxes").onchange = redraw;
chooser.onchange = () => show(chooser.selectedIndex);
$("#previous").onclick = () => show(chooser.selectedIndex - 1);
$("#next").onclick = () => show(chooser.selectedIndex + 1);
new ResizeObserver(() => (fitted ? fit() : redraw())).observe(canvas);

function keys(actions) {
  return (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key](event);
  };
}

// The table

let tabStop;
const shownRows = () => [...body.rows].filter((row) => !row.hidden);

/** Tab reaches one row, and the arrow keys the others. */
function moveTabStop() {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = chosen && isShown(chosen) ? chosen.row : body.querySelector("tr:not([hidden])");
  if (tabStop) tabStop.tabIndex = 0;
}

function choose(ship) {
  chosen?.row.removeAttribute("aria-selected");
  (chosen = ship).row.setAttribute("aria-selected", "true");
  moveTabStop();
  redraw();
}

function visit(row) {
  if (!row) return;
  const [x0, y0, x1, y1] = row.ship.box;
  show(row.ship.scene);
  choose(row.ship);
  look((x0 + x1) / 2, (y0 + y1) / 2, Math.min(Math.max(zoom, 4), fittingZoom(row.ship.box) / 2));
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

const walk = (steps) => (event) => {
  const rows = shownRows();
  visit(rows[Math.min(Math.max(rows.indexOf(event.target) + steps, 0), rows.length - 1)]);
};
body.onclick = (event) => visit(event.target.closest("tr"));
body.onkeydown = keys({
  ArrowUp: walk(-1), ArrowDown: walk(1), PageUp: walk(-10), PageDown: walk(10), Home: walk(-Infinity),
  End: walk(Infinity), Enter: walk(0), " ": walk(0),
});

$("#ships thead").onclick = (event) => {
  const heading = event.target.closest("th[data-key]");
  if (!heading) return;
  const key = heading.dataset.key, sense = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  $("th[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sense > 0 ? "ascending" : "descending");
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const order = (a, b) => (a === null) - (b === null) || sense * (typeof a === "string" ? compare(a, b) : a - b);
  ships.sort((a, b) => order(a[key], b[key]) || a.rank - b.rank);
  body.replaceChildren();  // at once, which is far quicker than row by row
  body.append(...ships.map((ship) => ship.row));
  $("#scroller").scrollTop = 0;
  moveTabStop();
};

function filter() {
  for (const ship of ships) if (ship.row.hidden === isShown(ship)) ship.row.hidden = !isShown(ship);
  const count = ships.filter(isShown).length;
  $("#lowest").value = slider.valueAsNumber.toFixed(2);
  $("#shown").value = `${count.toLocaleString("en")} of ${ships.length.toLocaleString("en")} shown`;
  $("#none").hidden = count > 0;
  moveTabStop();
  redraw();
}
slider.oninput = filter;

$("#open-record").onclick = () => $("dialog").showModal();
$("#close-record").onclick = () => $("dialog").close();

filter();
show(ships[0]?.scene ?? 0);
