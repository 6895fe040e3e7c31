
// Choosing, finding and zooming. All markup comes from the template, and text is
// only ever set as text, so no name or output is parsed as HTML.
const search = one("#search"), matches = one("#matches");
const cards = all("template[data-path]");
const paths = cards.map((card) => card.dataset.path);
const items = all(".node, .change-row, .bar");
const unitOf = (element) => units[element.dataset.unit];
const layersAfter = new Map(units.map((unit) => [unit.layer, cards[unit.id].dataset.layersAfter.split("\n").filter(Boolean)]));
let chosen, layout, scale;

// reach returns all that lies along next from start, less start itself.
function reach(start, next) {
  const found = new Set(start === undefined ? [] : [start]);
  for (const item of found) next(item).forEach((other) => found.add(other));
  found.delete(start);
  return found;
}

// relationsOf returns the units that one is tied to: by edges, by the order of
// the layers alone, and by having kept them from starting.
function relationsOf(unit) {
  const upstream = reach(unit, (other) => other.producers), downstream = reach(unit, (other) => other.consumers);
  const laterLayers = (layer) => reach(layer, (name) => layersAfter.get(name) ?? []);
  const later = laterLayers(unit?.layer), earlier = new Set([...layersAfter.keys()].filter((layer) => laterLayers(layer).has(unit?.layer)));
  const ordered = new Set(units.filter((other) => (later.has(other.layer) || earlier.has(other.layer)) && !upstream.has(other) && !downstream.has(other)));
  const waits = (other) => (destroying ? upstream : downstream).has(other) || later.has(other.layer) || cards[other.id].dataset.reason.includes(` ${paths[unit.id]},`);
  const blocked = new Set(unit?.status === "failed" ? units.filter((other) => other.status === "blocked" && waits(other)) : []);
  return { upstream, downstream, ordered, blocked };
}

function entryFor(unit) {
  const entry = one("#entry").content.cloneNode(true), link = one("a", entry);
  Object.assign(link.dataset, { unit: unit.id, status: unit.status });
  link.href = unit.element.getAttribute("href");
  link.textContent = paths[unit.id];
  return entry;
}

function cardOf(unit, relations) {
  const card = cards[unit.id].content.cloneNode(true);
  for (const part of all("[data-relation]", card)) {
    const related = [...relations[part.dataset.relation]].sort((a, b) => a.id - b.id);
    part.hidden = related.length === 0;
    one(".count", part).textContent = related.length === 1 ? "1 unit" : `${related.length} units`;
    one("ul", part).replaceChildren(...related.map(entryFor));
  }
  return card;
}

function redraw() {
  if (!layout) return;
  const direct = (arrow) => arrow.from === chosen || arrow.to === chosen;
  const wanted = arrows.filter((arrow) => direct(arrow) || !arrow.implied), between = wanted.filter(crossing);
  const lit = between.filter((arrow) => arrow.element.matches(".upstream, .downstream"));
  const shown = layout.crowded ? [lit, lit.filter(direct), lit.filter(direct).slice(0, MAX_LIT)].find((some) => some.length <= MAX_LIT) : between;
  const drawn = new Set(shown), undrawn = Map.groupBy(between.filter((arrow) => !drawn.has(arrow)), (arrow) => arrow.from);
  for (const unit of units) {
    if (undrawn.has(unit)) unit.element.dataset.undrawn = undrawn.get(unit).length;
    else delete unit.element.dataset.undrawn;
  }
  drawArrows([...wanted.filter((arrow) => !crossing(arrow)), ...shown], layout);
}

function choose(unit) {
  chosen = unit;
  const relations = relationsOf(unit);
  for (const item of items) {
    item.classList.toggle("chosen", unitOf(item) === unit);
    for (const [name, related] of Object.entries(relations)) item.classList.toggle(name, related.has(unitOf(item)));
  }
  for (const { element, producer, consumer } of arrows) {
    element.classList.toggle("upstream", consumer === unit || relations.upstream.has(consumer));
    element.classList.toggle("downstream", producer === unit || relations.downstream.has(producer));
    element.classList.toggle("direct", producer === unit || consumer === unit);
  }
  redraw();
  document.body.classList.toggle("choosing", Boolean(unit));
  one("#overview").hidden = Boolean(unit);
  one("#chosen").hidden = !unit;
  one("#chosen").replaceChildren(unit ? cardOf(unit, relations) : "");
  one("aside").scrollTop = 0;
  reveal(".chosen");
}

function reveal(selector) {
  const item = one(`.view:not([hidden]) ${selector}`), bounds = one(".view:not([hidden])").getBoundingClientRect();
  if (!item) return;
  const box = (one("summary", item) ?? item).getBoundingClientRect();
  if (box.top < bounds.top || box.bottom > bounds.bottom || box.left < bounds.left || box.right > bounds.right) {
    item.scrollIntoView({ block: item.open ? "start" : "center", inline: "center" });
  }
}

function show(view) {
  for (const section of all(".view")) section.hidden = section.id !== view;
  for (const tab of all("#tabs button")) tab.setAttribute("aria-pressed", tab.dataset.view === view);
  document.body.dataset.showing = view;
  history.replaceState({ view }, "");
  reveal(".chosen");
}

// The address is #PATH for a unit and #diff:PATH for its diff, so that either
// can be sent to someone. A colon in a path is percent-encoded. The tab is in the
// state of the history's entry, so that Back and a reload keep it.
function followAddress() {
  let [, diff, path] = location.hash.match(/^#?(diff:)?(.*)/);
  try { path = decodeURIComponent(path); } catch { /* a stray percent sign is part of the name */ }
  choose(units[paths.indexOf(path)]);
  const row = diff && chosen && one(`#change-${chosen.id}`);
  if (row) row.open = true;
  show(history.state?.view ?? (row ? "changes" : document.body.dataset.showing));
  row?.scrollIntoView();
}

function go(address) {
  history[address === (location.hash || "#") ? "replaceState" : "pushState"](null, "", address);
  followAddress();
}
const goTo = (unit) => go(unit ? unit.element.getAttribute("href") : "#");

// found returns the units that the search and the pressed statuses let through:
// the one with that very path first, then those with that name.
function found() {
  // A path may be typed as a shell completes it: ./env/app/
  const words = search.value.trim().toLowerCase().split(" ").map((word) => word.replace(/^\.\//, ""));
  const exact = search.value.trim().replace(/^\.\/|\/$/g, ""), typed = exact.toLowerCase();
  const statuses = all("#statuses [aria-pressed=true]").map((button) => button.dataset.status);
  const path = (unit) => paths[unit.id].toLowerCase();
  const exactness = (unit) => (paths[unit.id] === exact) + (path(unit) === typed) + `/${path(unit)}`.endsWith(`/${typed}`);
  return units
    .filter((unit) => words.every((word) => `${path(unit)}/`.includes(word)) && (statuses.length === 0 || statuses.includes(unit.status)))
    .sort((a, b) => exactness(b) - exactness(a));
}

function filter() {
  const filtering = search.value.trim() !== "" || one("#statuses [aria-pressed=true]") !== null;
  const matched = new Set(found());
  for (const item of items) {
    item.classList.toggle("matched", filtering && matched.has(unitOf(item)));
    item.classList.toggle("unmatched", !matched.has(unitOf(item)));
  }
  one("#found").value = filtering ? `${matched.size} of ${units.length}` : "";
  matches.replaceChildren(...search.value.trim() === "" ? [] : [...matched].map(entryFor));
  matches.hidden = matches.childElementCount === 0;
  if (filtering) reveal(".matched");
}

// zoom keeps in view the chosen unit, or else the middle of what is shown.
function zoom(to) {
  const x = (canvas.scrollLeft + canvas.clientWidth / 2) / scale, y = (canvas.scrollTop + canvas.clientHeight / 2) / scale;
  resize(clamp(to, 0.1, 2.5));
  canvas.scrollTo(x * scale - canvas.clientWidth / 2, y * scale - canvas.clientHeight / 2);
  chosen?.element.scrollIntoView({ block: "center", inline: "center" });
}

function resize(to) {
  scale = to;
  scene.style.transform = `scale(${scale})`;
  picture.style.width = `${Math.floor(layout.width * scale)}px`;
  picture.style.height = `${Math.floor(layout.height * scale)}px`;
}

// fitWindow lays the picture out anew for another width. A change of height alone,
// as when a phone shows its keyboard, leaves it as it is.
function fitWindow() {
  if (canvas.offsetWidth === 0 || canvas.offsetWidth === layout?.canvasWidth) return;
  scene.classList.add("placed");
  layout = { ...layOut(), canvasWidth: canvas.offsetWidth, crowded: isCrowded() };
  one("#crowded").hidden = !layout.crowded;
  resize(layout.scale);
  redraw();
  reveal(".chosen");
}

document.addEventListener("click", (event) => {
  matches.hidden = event.target !== search || matches.childElementCount === 0;
  const target = event.target.closest("a, button, .change-row > summary, #picture");
  if (!target || event.ctrlKey || event.metaKey) return;
  const data = target.dataset;
  if (target.matches("a")) {
    event.preventDefault();
    go(target.getAttribute("href"));
  } else if (target.matches("summary")) {
    const row = target.parentElement, address = unitOf(row).element.getAttribute("href");
    history.replaceState(history.state, "", row.open ? address : `#diff:${address.slice(1)}`);
    choose(unitOf(row));
  } else if (target === picture) {
    goTo(undefined);
  } else if (data.view) {
    show(data.view);
  } else if (data.zoom === "fit") {
    zoom(Math.min(canvas.clientWidth / layout.width, canvas.clientHeight / layout.height));
  } else if (data.zoom) {
    zoom(scale * data.zoom);
  } else if (data.status) {
    target.setAttribute("aria-pressed", target.getAttribute("aria-pressed") !== "true");
    filter();
  }
});

document.addEventListener("keydown", (event) => {
  const stops = [search, ...all("a", matches)], at = stops.indexOf(event.target);
  if (event.key === "Escape") {
    matches.hidden = true;
    goTo(undefined);
  } else if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Enter" && event.target === search && stops.length > 1) {
    matches.hidden = true;
    goTo(unitOf(stops[1]));
  } else if ((event.key === "ArrowDown" || event.key === "ArrowUp") && at >= 0) {
    event.preventDefault();
    matches.hidden = stops.length === 1;
    stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
});

search.addEventListener("input", filter);
window.addEventListener("popstate", followAddress);
fitWindow();
new ResizeObserver(fitWindow).observe(canvas);
followAddress();
