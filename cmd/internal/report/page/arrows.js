
// Draws the arrows. Each has its own place on a unit's edge and its own track
// between the units of a row, so that no two merge and none passes behind a unit.
const TRACK = 4, HEAD = 6, BEND_COST = 15, SHARING_COST = 200;
// If the arrows between boxes pass more rows than this in all, they would hide
// the rest, and show for the chosen unit only: up to MAX_LIT of them.
const MAX_PASSED = 60, MAX_LIT = 40;
const crossing = (arrow) => arrow.from.box !== arrow.to.box;
const isCrowded = () => sum(arrows.filter((arrow) => !arrow.implied && crossing(arrow)), ({ from, to }) => to.band - from.band - 1) > MAX_PASSED;

const TAKEN = 1, UNIT = 2; // what a track holds, if it is not free

function tracksOf(band, width) {
  const tracks = new Uint8Array(Math.floor(width / TRACK));
  for (const unit of band.units) tracks.fill(UNIT, Math.ceil((unit.x - 3) / TRACK), Math.ceil((unit.x + unit.width + 3) / TRACK));
  return tracks;
}

// openings returns, of each gap between a row's units, the track nearest to x:
// a free one, if the gap has any.
function openings(row, x) {
  const found = [], cost = (track) => Math.abs(track * TRACK - x) + (row[track] === TAKEN ? 1e6 : 0) + (row[track - 1] === TAKEN || row[track + 1] === TAKEN ? 20 : 0);
  row.forEach((use, track) => {
    if (use === UNIT) return;
    if (track === 0 || row[track - 1] === UNIT) found.push(track);
    else if (cost(track) < cost(found.at(-1))) found[found.length - 1] = track;
  });
  return found;
}

// route returns a track in each row, for the way from start to end with the
// fewest and gentlest bends. gaps has the height above each row, and below the last.
function route(rows, gaps, start, end) {
  let ways = [{ x: start, cost: 0 }];
  const bend = (across, gap) => Math.abs(across) < TRACK ? 0 : BEND_COST + Math.abs(across) ** 1.5 / gap;
  const cheapestTo = (x, gap) => ways.map((before) => ({ x, before, cost: before.cost + bend(x - before.x, gap) })).reduce((a, b) => b.cost < a.cost ? b : a);
  rows.forEach((row, i) => {
    const wanted = [start, end, ways.reduce((a, b) => b.cost < a.cost ? b : a).x];
    ways = [...new Set(wanted.flatMap((x) => openings(row, x)))].map((track) => {
      const way = cheapestTo(track * TRACK, gaps[i]);
      return { ...way, track, cost: way.cost + (row[track] === TAKEN ? SHARING_COST : 0) };
    });
  });
  const tracks = [];
  for (let way = cheapestTo(end, gaps.at(-1)).before; way.before; way = way.before) tracks.unshift(way.track);
  return tracks;
}

// dock shares out the top or the bottom edge of each unit among its arrows.
function dock(shown, end, otherEnd, port) {
  const centre = (unit) => unit.x + unit.width / 2;
  const byUnit = new Map();
  for (const arrow of shown) byUnit.set(arrow[end], [...byUnit.get(arrow[end]) ?? [], arrow]);
  for (const [unit, own] of byUnit) {
    const step = Math.min(18, (unit.width - 14) / own.length);
    own.sort((a, b) => centre(a[otherEnd]) - centre(b[otherEnd]));
    own.forEach((arrow, i) => arrow[port] = centre(unit) + (i - (own.length - 1) / 2) * step);
  }
}

function drawArrows(shown, { bands, width }) {
  const tracks = bands.map((band) => tracksOf(band, width));
  for (const arrow of arrows) arrow.element.classList.remove("shown");
  dock(shown, "from", "to", "start");
  dock(shown, "to", "from", "end");
  const length = ({ from, to, implied }) => to.band - from.band + (implied ? bands.length : 0);
  for (const { element, from, to, start, end } of shown.toSorted((a, b) => length(a) - length(b))) {
    let x = start, y = bands[from.band].top + bands[from.band].height, path = `M${x} ${y}`;
    const curveTo = (toX, toY) => {
      const bend = (toY - y) * 0.35;
      path += `C${x} ${y + bend} ${toX} ${toY - bend} ${toX} ${toY}`;
      [x, y] = [toX, toY];
    };
    const passed = tracks.slice(from.band + 1, to.band);
    const gaps = bands.slice(from.band + 1, to.band + 1).map((band, i) => band.top - bands[from.band + i].top - band.height);
    route(passed, gaps, start, end).forEach((track, i) => {
      const band = bands[from.band + 1 + i];
      passed[i][track] = TAKEN;
      curveTo(track * TRACK, band.top);
      y += band.height;
      path += `V${y}`;
    });
    curveTo(end, bands[to.band].top - HEAD);
    element.setAttribute("d", path);
    element.classList.add("shown");
  }
}
