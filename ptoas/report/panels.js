// The parts of the page that are text: the summary, the two tables and the source.

const LINE_HEIGHT = 19;
const SHARE_NAMES = { landing: "latency", overhead: "issue and sync" };
const COMMENT = /(\/\/.*)/;
const OP_NAME = /(\b(?:pto|scf|func)\.[\w.]+(?![\w.<]| =))/;
const TYPES = /( (?::|->) !(?:->|<(?:[^<>]|<[^<>]*>)*>| (?![{/]|loc\()|[^ ()<>{}/])*)/;
const STRING = /"(?:[^"\\]|\\.)*"/;
const TOKENS = new RegExp([COMMENT, OP_NAME, TYPES, STRING].map((each) => each.source).join("|"), "g");

function showSummary() {
  document.title = `${data.kernel} · ptoas report`;
  byId("kernel").textContent = `@${data.kernel}`;
  byId("file").textContent = data.file;
  byId("subtitle").textContent = [
    data.file,
    data.arch,
    counted(data.blocks, "block"),
    `${counted(data.ops, "op")} simulated`,
  ].join(" · ");
  const figure = (title, value, note, tone = "") =>
    byId("figures").append(
      element(
        "div",
        "",
        element("dt", "", title),
        element("dd", "", element("b", tone, value), element("span", "muted", note)),
      ),
    );
  const time = `${count(+(data.cycles / data.cyclesPerMicrosecond).toPrecision(3))} µs at ${data.cyclesPerMicrosecond / 1000} GHz`;
  figure(
    "Estimated cycles",
    count(data.cycles),
    data.stopped ? "until the run stopped" : time,
    data.stopped ? "bad" : "",
  );
  const [busiest] = lanes
    .filter((lane) => isShown(lane.core) && lane.busy)
    .sort((first, second) => second.busy - first.busy);
  if (busiest)
    figure(
      "Busiest pipe",
      `${busiest.pipe} ${percent(busiest.busy, data.cycles)}`,
      `busy for ${counted(busiest.busy, "cycle")}`,
    );
  const [fullest] = [...memories].sort((first, second) => second.used / second.capacity - first.used / first.capacity);
  if (fullest)
    figure(
      "Fullest memory",
      `${fullest.space} ${percent(fullest.used, fullest.capacity)}`,
      `${bytes(fullest.used)} of ${bytes(fullest.capacity)}`,
    );
  figure("Synchronisation", data.verdict.title, data.verdict.note, data.verdict.tone);
  for (const { kind, text, notes } of data.notices) {
    const folded = () =>
      element("details", `notice ${kind}`, element("summary", "", ...linked(text)), ...paragraphs(notes.map(linked)));
    byId("notices").append(notes.length ? folded() : element("p", `notice ${kind}`, ...linked(text)));
  }
  showArguments();
}

function showArguments() {
  const scalars = data.arguments.filter((each) => each.scalar);
  const pointers = data.arguments.filter((each) => !each.scalar);
  const zeroed = pointers.filter((each) => each.assumed);
  const listed = (some) => element("code", "", some.map((each) => `${each.name} = ${each.value}`).join(", "));
  const [assumed, given] = [true, false].map((wanted) => scalars.filter((each) => each.assumed === wanted));
  const parts = given.length ? ["Run with ", listed(given), ". "] : [];
  if (assumed.length)
    parts.push("Assumed ", listed(assumed), ". To choose, add a number for each scalar to the command. ");
  if (zeroed.length) {
    parts.push(
      zeroed.length === pointers.length
        ? "All pointers point"
        : `${zeroed.map((each) => each.name).join(", ")} point${zeroed.length === 1 ? "s" : ""}`,
    );
    parts.push(" to zeros. For real data, add a .npy file or a number for each parameter.");
  }
  if (assumed.length) byId("notices").append(element("p", "notice", ...parts));
  else byId("subtitle").after(element("p", "muted arguments", ...parts));
}

function addRow(table, row, cells) {
  row.element = element("tr", "", ...cells.map(([className, ...children]) => element("td", className, ...children)));
  const show = row.element.appendChild(element("td", "show")).appendChild(element("button", "", "↑"));
  show.title = show.ariaLabel = "Show in the charts";
  show.addEventListener("click", () => byId("charts").scrollIntoView());
  row.element.tabIndex = 0;
  row.element.addEventListener("click", (event) => event.target.closest("a") || selectRow(row));
  row.element.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && event.target === row.element && selectRow(row),
  );
  byId(table).tBodies[0].append(row.element);
}

function showTables() {
  for (const [name, cycles] of data.shares) {
    const part = swatch(name);
    Object.assign(part.style, { flex: `${cycles} 0 0`, height: "100%", margin: 0, borderRadius: 0 });
    byId("shares").append(part);
    byId("share-legend").append(
      element("span", "", swatch(name), `${SHARE_NAMES[name] ?? name} ${percent(cycles, data.cycles)}`),
    );
  }
  for (const row of costly) {
    row.sites = [row.site];
    const figures = [
      count(row.times),
      count(row.work),
      count(row.latency),
      percent(row.work + row.latency, data.cycles),
    ];
    const name = [
      "",
      element("code", "", row.site.name),
      element("span", "muted", row.site.origin && ` ${row.site.origin}`),
    ];
    addRow("costly", row, [
      ["", `${row.site.line}`],
      name,
      ["", swatch(row.pipe), row.pipe],
      ...figures.map((text) => ["number", text]),
    ]);
  }
  for (const row of syncRows) {
    const purpose = [row.needless ? "prose doubt" : "prose", ...linked(row.purpose)];
    const figures = [row.times, row.stalled].map((number) => ["number", count(number)]);
    addRow("sync", row, [
      ["", `${row.sites[0].line}`],
      ["", element("code", "", row.sites[0].name)],
      purpose,
      ...figures,
    ]);
  }
  const needless = syncRows.filter((row) => row.needless).length;
  byId("sync-count").textContent = syncRows.length
    ? `${count(syncRows.length)} listed${needless ? `, ${count(needless)} not needed` : ""}`
    : "none";
  byId("sync").hidden = !syncRows.length;
  byId("path").hidden = byId("charts").hidden = !steps.length;
}

/** Only the lines in view are in the document, so a long source costs nothing. */
class SourcePane {
  constructor() {
    this.pane = byId("source");
    this.sheet = this.pane.appendChild(element("div"));
    this.sheet.style.height = `${data.source.length * LINE_HEIGHT}px`;
    this.places = new Map(data.source.map(([line], index) => [line, index]));
    this.heat = new Map();
    for (const { site, work, latency } of costly)
      this.heat.set(site.line, (this.heat.get(site.line) ?? 0) + work + latency);
    this.hottest = Math.max(...this.heat.values());
    this.pane.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.pane);
    byId("types").addEventListener("change", () => this.draw(true));
    this.pane.addEventListener("click", (event) => {
      const line = event.target.closest(".line")?.dataset.number;
      if (line && getSelection().isCollapsed) selectLine(+line);
    });
    this.shown = new Map();
  }

  draw(anew = false) {
    const first = Math.max(Math.floor(this.pane.scrollTop / LINE_HEIGHT) - 150, 0);
    const end = Math.min(first + Math.ceil(this.pane.clientHeight / LINE_HEIGHT) + 300, data.source.length);
    const kept = anew ? new Map() : this.shown;
    if (!kept.has(first) || !kept.has(end - 1)) {
      this.shown = new Map();
      for (let index = first; index < end; index++) this.shown.set(index, kept.get(index) ?? this.makeLine(index));
      this.sheet.replaceChildren(...this.shown.values());
    }
    for (const [index, row] of this.shown) {
      const [line] = data.source[index];
      row.classList.toggle("chosen", line === state.selection.line);
      row.classList.toggle("related", line !== state.selection.line && state.selection.related.includes(line));
    }
  }

  makeLine(index) {
    const [line, text] = data.source[index];
    const heat = this.heat.get(line);
    const share = element("small", heat ? "hot" : "", heat ? percent(heat, data.cycles) : "");
    if (heat) {
      share.style.setProperty("--share", `${(100 * heat) / this.hottest}%`);
      share.title = `${counted(heat, "cycle")} of the critical path`;
    }
    const row = element("div", "line", share, element("a", "", `${line}`), ...this.tokens(text));
    const work = sitesByLine.get(line)?.find((site) => site.steps[0]?.activity === WORK);
    if (work) row.style.setProperty("--pipe", `var(--${work.steps[0].lane.pipe})`);
    row.style.top = `${index * LINE_HEIGHT}px`;
    row.dataset.number = line;
    return row;
  }

  tokens(text) {
    const parts = [];
    let at = 0;
    for (const { 0: token, 1: comment, 2: op, 3: type, index } of text.matchAll(TOKENS)) {
      parts.push(text.slice(at, index));
      if (!type || byId("types").checked)
        parts.push(element("span", comment ? "comment" : op ? "op" : type ? "type" : "", token));
      at = index + token.length;
    }
    return [...parts, text.slice(at)];
  }

  reveal(line, share = 0.4) {
    if (this.places.has(line)) {
      const top = this.places.get(line) * LINE_HEIGHT;
      const { scrollTop, clientHeight } = this.pane;
      if (top < scrollTop || top + 2 * LINE_HEIGHT > scrollTop + clientHeight)
        this.pane.scrollTop = top - share * clientHeight;
    }
    this.draw();
  }

  /** The next line, up or down, that has something in the charts. */
  neighbour(way) {
    const lines = [...new Set([...sitesByLine.keys(), ...tiles.map((tile) => tile.line)])].filter((line) =>
      this.places.has(line),
    );
    return lines
      .filter((line) => (line - state.selection.line) * way > 0)
      .sort((first, second) => (first - second) * way)[0];
  }
}
