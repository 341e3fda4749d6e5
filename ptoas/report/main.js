// Links the parts: whatever is selected in one is lit in all.

function select(selection, description) {
  state.selection = { ...NOTHING, ...selection };
  const { line, sites: chosen } = state.selection;
  const hint = [[element("span", "muted", "Select an op, a tile, a row or a source line to see it everywhere.")]];
  byId("selection").replaceChildren(...paragraphs(description ?? (line ? describeLine(state.selection) : hint)));
  for (const rows of [costly, syncRows]) {
    const isChosen = (row) =>
      rows.includes(selection.row) ? row === selection.row : row.sites.some((site) => chosen.has(site));
    for (const row of rows) row.element.classList.toggle("chosen", isChosen(row));
    const first = rows.find(isChosen)?.element;
    const scroller = first?.closest(".scroller");
    const isHidden =
      first &&
      Math.abs(first.offsetTop - scroller.scrollTop - scroller.clientHeight / 2) > scroller.clientHeight / 2 - 30;
    if (isHidden && !rows.includes(selection.row)) scroller.scrollTop = first.offsetTop - scroller.clientHeight / 2;
  }
  source.reveal(line);
  redraw();
}

const clearSelection = () => select({});
const shownSteps = (some) => some.flatMap((site) => site.steps).filter((step) => isShown(step.lane.core));

function selectStep(step) {
  const chosen = [step.site, step.partner?.site].filter(Boolean);
  const related = [...chosen.map((site) => site.line), ...(step.site.sync?.lines ?? [])];
  if (!isShown(step.lane.core)) showBlock(step.lane.core.block);
  bringIntoView([step]);
  select({ line: step.site.line, step, sites: new Set(chosen), related }, describeStep(step));
}

function selectStay(stay, memory) {
  const users = memory.uses.filter((use) => use.tile === stay.tile).map((use) => use.step.site);
  const related = [...new Set(users)].map((site) => site.line);
  select(
    { line: stay.tile.line, stay, tiles: new Set([stay.tile]), sites: new Set(users), related },
    describeStay(stay, memory),
  );
}

function selectRow(row) {
  const ends = (row.lines ?? [])
    .flatMap((line) => sitesByLine.get(line) ?? [])
    .filter((site) => site.steps[0]?.activity === WORK);
  bringIntoView(shownSteps(row.sites));
  const related = [...row.sites.map((site) => site.line), ...(row.lines ?? [])];
  select({ line: row.sites[0].line, row, sites: new Set([...row.sites, ...ends]), related });
}

function selectLine(line) {
  const chosen = sitesByLine.get(line) ?? [];
  const declared = tiles.filter((tile) => tile.line === line && tile.name.startsWith("%"));
  const stays = memories.filter((memory) => isShown(memory.core)).flatMap((memory) => memory.stays);
  bringIntoView([...shownSteps(chosen), ...stays.filter((stay) => declared.includes(stay.tile))]);
  select({ line, sites: new Set(chosen), tiles: new Set(declared) });
}

/** Selects the step after or before the selected one, which need not be among `some`. */
function stepAlong(some, way) {
  const { step } = state.selection;
  const time = step?.start ?? state.from;
  const beyond = way > 0 ? some.find((each) => each.start >= time) : some.findLast((each) => each.start < time);
  const next = some.includes(step) ? some[some.indexOf(step) + way] : beyond;
  if (next) selectStep(next);
}

const hasLength = (step) => step.end > step.start + (step.activity === WORK ? 0 : 1);

function stepInLane(way) {
  const lane = state.selection.step?.lane ?? lanes.find((each) => isShown(each.core));
  stepAlong(lane.steps.filter(hasLength), way);
}

function changeLane(way) {
  const { step } = state.selection;
  if (!step) return stepInLane(1);
  const shown = lanes.filter((lane) => lane === step.lane || (isShown(lane.core) && lane.steps.some(hasLength)));
  const lane = shown[shown.indexOf(step.lane) + way];
  if (lane) selectStep(nearest(lane.steps.filter(hasLength), (step.start + step.end) / 2, Infinity));
}

const followPath = (way) => stepAlong(criticalSteps, way);

function showBlock(block) {
  state.block = byId("block").value = block;
  for (const chart of charts) chart.layOut();
  fit();
  clearSelection();
}

function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  byId("theme").textContent = isDark ? "Light" : "Dark";
  readColours();
  redraw();
}

function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
    event.preventDefault();
    action();
  });
}

function listen() {
  const zoomIn = () => zoom(2);
  const zoomOut = () => zoom(0.5);
  const moveLine = (way) => () => selectLine(source.neighbour(way) ?? state.selection.line);
  onKeys(document, {
    "+": zoomIn,
    "=": zoomIn,
    w: zoomIn,
    "-": zoomOut,
    s: zoomOut,
    0: fit,
    Escape: clearSelection,
    a: () => pan(-0.2),
    d: () => pan(0.2),
    n: () => followPath(1),
    p: () => followPath(-1),
  });
  onKeys(byId("charts"), {
    ArrowLeft: () => stepInLane(-1),
    ArrowRight: () => stepInLane(1),
    ArrowUp: () => changeLane(-1),
    ArrowDown: () => changeLane(1),
  });
  onKeys(byId("source"), { ArrowUp: moveLine(-1), ArrowDown: moveLine(1) });
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("zoom-fit").addEventListener("click", fit);
  byId("block").addEventListener("change", (event) => showBlock(+event.target.value));
  byId("theme").addEventListener("click", () => setTheme(!document.documentElement.classList.contains("dark")));
  document.addEventListener("click", (event) => {
    const line = event.target.closest("a[data-line]")?.dataset.line;
    if (!line) return;
    event.preventDefault();
    selectLine(+line);
  });
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  setTheme(prefersDark.matches);
}

function offerBlocks() {
  const blocks = [...new Set(data.cores.map((core) => core.block))];
  for (const block of blocks)
    byId("block").append(new Option(`Block ${block}${block === data.slowestBlock ? " (slowest)" : ""}`, block));
  byId("block").hidden = data.blocks < 2;
}

const source = new SourcePane();
charts.push(new TimelineChart("timeline"), new MemoryChart("memory"));
byId("memory").hidden = byId("memory-title").hidden = !memories.length;
showSummary();
showTables();
offerBlocks();
listen();
showBlock(data.slowestBlock);
source.reveal(data.firstLine, 0);
if (costly.length) source.reveal(costly[0].site.line);
const linkedLine = /^#L(\d+)$/.exec(location.hash);
if (linkedLine) selectLine(+linkedLine[1]);
