"use strict";
// The run as objects, what is selected, and the words for both.

const data = JSON.parse(document.getElementById("data").textContent);
const [WORK, BARRIER, POST, WAIT] = [0, 1, 2, 3];
const LANDING = 1;
const PIPE_ROLES = { MTE2: "load", MTE1: "feed", M: "matrix", V: "vector", FIX: "fixpipe", MTE3: "store", S: "scalar" };

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const bytes = (size) => (size < 1024 ? `${size} B` : `${+(size / 1024).toFixed(1)} KiB`);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.5 ? "<1%" : `${Math.round(share)}%`;
}

/** Strings among the children become text nodes, so nothing in the data is ever read as markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function lineLink(line, text = `line ${line}`) {
  const link = element("a", "", text);
  link.href = `#L${line}`;
  link.dataset.line = line;
  return link;
}

/** A sentence in which each "line 12" is a link. */
function linked(text) {
  return text.split(/\b([Ll]ine \d+)/).map((part, index) => (index % 2 ? lineLink(+part.slice(5), part) : part));
}

function swatch(name) {
  const key = element("i", "key");
  key.style.background = `var(--${name})`;
  return key;
}

function unpack(numbers, make) {
  const [rows, width] = [[], make.length];
  for (let at = 0; at < numbers.length; at += width) rows.push(make(...numbers.slice(at, at + width)));
  return rows;
}

const sites = data.sites.map(([name, line, origin]) => ({ name, line, origin, steps: [], sync: null }));
const tiles = data.tiles.map(([name, line]) => ({ name, line }));
const lanes = data.lanes.map((lane) => ({ ...lane, core: data.cores[lane.core], steps: [] }));
const steps = unpack(data.steps, (lane, site, activity, start, length, latency, post) => ({
  lane: lanes[lane],
  site: sites[site],
  activity,
  start,
  end: start + length,
  complete: start + length + latency,
  post,
  partner: null,
  critical: false,
  uses: [],
}));
for (const step of steps) {
  step.lane.steps.push(step);
  step.site.steps.push(step);
  step.post = steps[step.post] ?? null;
  if (step.post) [step.partner, step.post.partner] = [step.post, step];
}
for (const lane of lanes) lane.steps.sort((first, second) => first.start - second.start);
const arrows = steps.filter((step) => step.post);
const path = unpack(data.path, (step, spent, start, length) => ({
  step: steps[step],
  spent,
  start,
  end: start + length,
}));
for (const stretch of path) stretch.step.critical = true;
const criticalSteps = [...new Set(path.map((stretch) => stretch.step))];

const memories = data.memories.map((memory) => ({
  ...memory,
  core: data.cores[memory.core],
  stays: unpack(memory.stays, (tile, step, low, high, start, length) => ({
    tile: tiles[tile],
    step: steps[step],
    low,
    high,
    start,
    end: start + length,
  })),
  uses: unpack(memory.uses, (tile, step, low, high, writes) => ({
    tile: tiles[tile],
    step: steps[step],
    low,
    high,
    writes,
    start: steps[step].start,
    end: steps[step].end,
  })),
}));
for (const memory of memories) for (const use of memory.uses) use.step.uses.push(use);

const costly = data.costly.map((row) => ({ ...row, site: sites[row.site] }));
const syncRows = data.sync.map((row) => ({ ...row, sites: row.sites.map((site) => sites[site]) }));
syncRows.sort((first, second) => first.sites[0].line - second.sites[0].line);
for (const row of syncRows) row.sites.forEach((site, index) => (site.sync = index ? (site.sync ?? row) : row));

const sitesByLine = new Map();
for (const site of sites) {
  if (!sitesByLine.has(site.line)) sitesByLine.set(site.line, []);
  sitesByLine.get(site.line).push(site);
}

/** `sites` and `tiles` are lit in the charts, and `related` in the source. */
const NOTHING = { line: 0, step: null, stay: null, row: null, sites: new Set(), tiles: new Set(), related: [] };
const state = { block: data.slowestBlock, from: 0, to: 1, selection: NOTHING };

const isShown = (core) => core.block === state.block;
const blockCycles = () => Math.max(1, ...data.cores.filter(isShown).map((core) => core.cycles));
const runLength = () => (state.block === data.slowestBlock && data.cutAt) || blockCycles();

function siteTitle(site) {
  return [element("b", "", site.name), " at ", lineLink(site.line), site.origin && `, from ${site.origin}`];
}

function describeStep(step) {
  const { lane, site, start, end, complete } = step;
  const during = `cycle ${count(start)} to ${count(end)}`;
  let timing = `fires at cycle ${count(end)}`;
  if (step.activity === WORK) {
    timing = `${counted(end - start, "cycle")} on ${lane.pipe}, ${during}`;
    if (complete > end) timing += `, then ${count(complete - end)} of latency`;
    if (step.critical) timing += ", on the critical path";
  } else if (step.activity !== POST) {
    timing = end > start ? `stalls ${lane.pipe} for ${counted(end - start, "cycle")}, ${during}` : "does not stall";
  }
  const touched = (writes, verb) => {
    const names = step.uses.filter((use) => use.writes === writes).map((use) => use.tile.name);
    return names.length ? `${verb} ${names.join(", ")}. ` : "";
  };
  const source = step.post ? `Waits for ${step.post.site.name} at line ${step.post.site.line}. ` : "";
  return [
    [...siteTitle(site), ` · ${timing}`],
    linked(touched(0, "Reads") + touched(1, "Writes") + source + (site.sync?.purpose ?? "")),
  ];
}

function describeStay(stay, memory) {
  const place = `${memory.space} bytes ${count(stay.low)} to ${count(stay.high - 1)} (${bytes(stay.high - stay.low)})`;
  const life = `In use from cycle ${count(stay.start)} to ${count(stay.end)}, first by ${stay.step.site.name}`;
  return [
    [element("b", "", stay.tile.name), " of ", lineLink(stay.tile.line), ` · ${place}`],
    linked(`${life} at line ${stay.step.site.line}.`),
  ];
}

function describeLine({ line, sites: chosen, tiles: declared, row }) {
  if (row?.purpose) return [siteTitle(row.sites[0]), linked(row.purpose)];
  const parts = [...chosen].map(
    (site) => `${site.name} ×${count(site.steps.filter((step) => isShown(step.lane.core)).length)}`,
  );
  parts.push(...[...declared].map((tile) => `declares ${tile.name}`));
  return [
    [element("b", "", `Line ${line}`)],
    [parts.length ? `In the charts: ${parts.join(", ")}.` : "Nothing in the charts comes from this line."],
  ];
}

const paragraphs = (lines) => lines.map((parts) => element("span", "", ...parts));
