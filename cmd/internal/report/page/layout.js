"use strict";
// Places the boxes and units of the picture so that they fill the window. All
// lengths are in pixels, before the picture is scaled.
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((found, item) => Math.max(found, of(item)), 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const canvas = one("#canvas"), picture = one("#picture"), scene = one("#scene");
const destroying = "destroying" in picture.dataset;
const MARGIN = 12, PADDING = 10, HEADING = 22, BESIDE = 18, BELOW = 24, MIN_BELOW = 14, MAX_BESIDE = 56, MAX_BELOW = 64;
// Below the last scale the names are hard to read, so the picture scrolls instead.
const SCALES = [1.2, 1.1, 1, 0.93, 0.86], SCROLLING_SCALE = 0.93;

const units = [];
for (const element of all(".node")) {
  const { unit, status, layer, depth } = element.dataset;
  units[unit] = { id: Number(unit), element, status, layer, depth: destroying ? -depth : +depth, producers: [], consumers: [], above: [], below: [] };
}
// An arrow follows the order of the run, from the upper unit to the lower.
const arrows = all(".arrow").map((element) => {
  const producer = units[element.dataset.producer], consumer = units[element.dataset.consumer];
  producer.consumers.push(consumer);
  consumer.producers.push(producer);
  const [from, to] = destroying ? [consumer, producer] : [producer, consumer];
  return { element, producer, consumer, from, to, implied: element.classList.contains("implied") };
});
const shelves = all(".shelf").map((shelf) => ({
  caption: one(".caption", shelf),
  boxes: all(".box", shelf).map((element) => {
    const box = { element, title: one(".title", element), units: all(".node", element).map((node) => units[node.dataset.unit]) };
    for (const unit of box.units) unit.box = box;
    return box;
  }),
}));
for (const { from, to, implied } of arrows) {
  if (implied || from.box !== to.box || from.depth >= to.depth) continue;
  from.below.push(to);
  to.above.push(from);
}
for (const unit of units.toSorted((a, b) => b.depth - a.depth)) unit.chain = 1 + most(unit.below, (other) => other.chain);

// measure returns the size of each unit, with its name on one line or on two.
function measure(twoLines) {
  scene.classList.toggle("two-lines", twoLines);
  return { twoLines, widths: units.map((unit) => unit.element.offsetWidth), height: most(units, (unit) => unit.element.offsetHeight) };
}

// rowsOf fills row after row with the units that wait for none further down,
// those with the longest chain below them first.
function rowsOf(box, width, sizes) {
  const rows = [], placed = new Set();
  for (let rest = box.units.toSorted((a, b) => b.chain - a.chain); rest.length > 0; rest = rest.filter((unit) => !placed.has(unit))) {
    const row = [];
    let room = width - 2 * PADDING + BESIDE;
    for (const unit of rest) {
      if (!unit.above.every((other) => placed.has(other)) || (row.length > 0 && sizes.widths[unit.id] + BESIDE > room)) continue;
      row.push(unit);
      room -= sizes.widths[unit.id] + BESIDE;
    }
    row.forEach((unit) => placed.add(unit));
    rows.push(row);
  }
  return rows;
}

// lineOf sets boxes side by side, or returns null if they do not fit.
function lineOf(boxes, width, sizes) {
  const least = (box) => Math.max(box.title?.offsetWidth ?? 0, most(box.units, (unit) => sizes.widths[unit.id])) + 2 * PADDING;
  const appetite = (box) => sum(box.units, (unit) => sizes.widths[unit.id]) / most(box.units, (unit) => unit.chain);
  const spare = width - MARGIN * (boxes.length + 1) - sum(boxes, least), appetites = sum(boxes, appetite);
  if (spare < 0 && boxes.length > 1) return null;
  const fair = (box) => (spare + sum(boxes, least)) * appetite(box) / appetites; // gives twins the same shape
  const allFair = boxes.every((box) => fair(box) >= least(box));
  const parts = boxes.map((box) => {
    const share = allFair ? fair(box) : least(box) + Math.max(spare, 0) * appetite(box) / appetites;
    return { box, width: share, rows: rowsOf(box, share, sizes) };
  });
  const rows = most(parts, (part) => part.rows.length), top = boxes.some((box) => box.title) ? HEADING + 8 : PADDING;
  return { parts, rows, top, height: top + rows * (sizes.height + BELOW) + PADDING };
}

// linesOf wraps a shelf into the lines that take the least height.
function linesOf({ boxes, caption }, width, sizes) {
  let best = null;
  for (let perLine = Math.min(boxes.length, 12); perLine > 0; perLine--) {
    const lines = [];
    for (let i = 0; i < boxes.length; i += perLine) lines.push(lineOf(boxes.slice(i, i + perLine), width, sizes));
    if (!lines.includes(null) && (!best || sum(lines, (line) => line.height) < sum(best, (line) => line.height))) best = lines;
  }
  best[0].caption = caption;
  if (caption) best[0].height += HEADING;
  return best;
}

const gapsOf = (lines) => Math.max(sum(lines, (line) => line.rows) - 1, 1);

// arrowLength counts the rows that the arrows inside a box span.
function arrowLength({ box, rows }) {
  const rowOf = new Map(rows.flatMap((row, i) => row.map((unit) => [unit, i])));
  return sum(box.units, (unit) => sum(unit.below, (other) => rowOf.get(other) - rowOf.get(unit)));
}

// draft returns the best arrangement that shows every unit at once or, if there
// is none, a compact one at a size that is easy to read. Short arrows count for
// more than large names.
function draft() {
  const drafts = [measure(false), measure(true)].flatMap((sizes) => SCALES.map((scale) => {
    const room = canvas.clientWidth / scale, lines = shelves.flatMap((shelf) => linesOf(shelf, room, sizes));
    const width = Math.max(room, most(lines, (line) => MARGIN + sum(line.parts, (part) => part.width + MARGIN)));
    return { scale, sizes, lines, width, tooWide: Math.round(width - room), height: sum(lines, (line) => line.height) + 2 * MARGIN - BELOW };
  }));
  for (const draft of drafts) {
    const { lines, scale, sizes } = draft;
    draft.cost = sum(lines, (line) => line.rows + sum(line.parts, arrowLength) / 4) - 5 * scale + (sizes.twoLines ? 0.4 : 0);
  }
  const best = (below) => drafts
    .filter((draft) => !draft.tooWide && (draft.height - gapsOf(draft.lines) * (BELOW - below)) * draft.scale <= canvas.clientHeight)
    .sort((a, b) => a.cost - b.cost)[0];
  return best(BELOW) ?? best(MIN_BELOW)
    ?? drafts.filter(({ scale }) => scale === SCROLLING_SCALE).sort((a, b) => a.tooWide - b.tooWide || a.height - b.height)[0];
}

// spread gives a row's units their x, each as near to its wanted place as the others allow.
function spread(row, left, width) {
  const room = width - 2 * PADDING, gap = clamp((room - sum(row, (unit) => unit.width)) / row.length, BESIDE, MAX_BESIDE);
  row.sort((a, b) => a.wanted - b.wanted);
  const runs = []; // of units that touch
  for (const unit of row) {
    const run = { units: [unit], width: unit.width + gap, starts: unit.wanted - unit.width / 2 };
    const start = ({ starts, units, width }) => Math.max(left + PADDING, Math.min(starts / units.length, left + PADDING + room + gap - width));
    while (runs.length > 0 && runs.at(-1).x + runs.at(-1).width > start(run)) {
      const before = runs.pop();
      run.starts += before.starts - run.units.length * before.width;
      run.units = [...before.units, ...run.units];
      run.width += before.width;
    }
    run.x = start(run);
    runs.push(run);
  }
  for (let { x, units } of runs) {
    for (const unit of units) {
      unit.x = x;
      x += unit.width + gap;
    }
  }
}

// untangle moves each unit towards its neighbours, which spares most crossings.
function untangle(rows, left, width) {
  const centre = (unit) => unit.x + unit.width / 2;
  for (const row of rows) {
    row.forEach((unit, i) => unit.wanted = left + width * (i + 0.5) / row.length);
    spread(row, left, width);
  }
  for (const side of ["above", "below", "above", "below", "above"]) {
    for (const row of side === "above" ? rows : rows.toReversed()) {
      for (const unit of row) unit.wanted = unit[side].length > 0 ? sum(unit[side], centre) / unit[side].length : centre(unit);
      spread(row, left, width);
    }
  }
}

// layOut moves everything to its place. It returns the picture's size, the scale
// that it is meant for, and its rows across all boxes.
function layOut() {
  const { scale, sizes, lines, width, height } = draft();
  scene.classList.toggle("two-lines", sizes.twoLines);
  const filling = BELOW + Math.floor((canvas.clientHeight / scale - height) / gapsOf(lines));
  const below = filling < MIN_BELOW ? BELOW : Math.min(filling, MAX_BELOW);
  const place = (element, lengths) => Object.entries(lengths).forEach(([name, length]) => element.style[name] = `${length}px`);
  const bands = [];
  let y = MARGIN;
  for (const line of lines) {
    if (line.caption) {
      place(line.caption, { left: MARGIN, top: y });
      y += HEADING;
    }
    const first = bands.length, boxHeight = line.top + line.rows * (sizes.height + below) - below + PADDING;
    for (let row = 0; row < line.rows; row++) bands.push({ top: y + line.top + row * (sizes.height + below), height: sizes.height, units: [] });
    let x = MARGIN;
    for (const { box, width, rows } of line.parts) {
      place(box.element, { left: x, top: y, width, height: boxHeight });
      for (const unit of box.units) unit.width = sizes.widths[unit.id];
      untangle(rows, x, width);
      rows.forEach((row, i) => row.forEach((unit) => {
        unit.band = first + i;
        bands[unit.band].units.push(unit);
        place(unit.element, { left: unit.x - x, top: bands[unit.band].top - y });
      }));
      x += width + MARGIN;
    }
    y += boxHeight + below;
  }
  return { scale, width, height: Math.max(y - below + MARGIN, 1), bands };
}
