// What the two charts share: the time axis, zooming and panning, and tooltips.

const AXIS_HEIGHT = 22;
const HEADING_HEIGHT = 22;
const FEWEST_CYCLES = 16;
const DIMMED = 0.4;
const charts = [];
let colours = {};
let isDrawPending = false;

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["ink", "muted", "rule", "band", "card", "on-colour", "sans", ...Object.keys(PIPE_ROLES)];
  colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

function redraw() {
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    for (const chart of charts) chart.draw();
  });
}

function setView(from, span) {
  const length = runLength();
  span = clamp(span, Math.min(FEWEST_CYCLES, length), length);
  state.from = clamp(from, 0, length - span);
  state.to = state.from + span;
  byId("tooltip").hidden = true;
  redraw();
}

const viewSpan = () => state.to - state.from;
const fit = () => setView(0, Infinity);
const pan = (share) => setView(state.from + share * viewSpan(), viewSpan());

/** Keeps a cycle where it is: by default the selected op's if that is in view, else the middle one. */
function zoom(factor, cycle) {
  const chosen = state.selection.step;
  cycle ??= chosen && isInView(chosen) ? (chosen.start + chosen.end) / 2 : (state.from + state.to) / 2;
  const span = Math.max(viewSpan() / factor, Math.min(FEWEST_CYCLES, runLength()));
  setView(cycle - ((cycle - state.from) * span) / viewSpan(), span);
}

const isInView = (item) => item.end >= state.from && item.start <= state.to;

function bringIntoView(items) {
  if (items.length && !items.some(isInView)) setView(items[0].start - viewSpan() / 3, viewSpan());
}

/** A column of labels beside a canvas. A subclass gives `rows`, `paint` and `find`. */
class Chart {
  constructor(id) {
    this.labels = byId(id).querySelector(".labels");
    this.canvas = byId(id).querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    new ResizeObserver(redraw).observe(this.canvas);
    this.listen();
  }

  layOut() {
    const axis = { height: AXIS_HEIGHT, label: element("div", "muted", "cycles") };
    this.laidOut = [axis, ...this.rows()];
    this.height = 0;
    for (const row of this.laidOut) {
      row.top = this.height;
      row.label.style.height = `${row.height}px`;
      this.height += row.height;
    }
    this.labels.replaceChildren(...this.laidOut.map((row) => row.label));
    this.canvas.style.height = `${this.height}px`;
  }

  x(cycle) {
    return ((cycle - state.from) * this.width) / viewSpan();
  }

  cycleAt(x) {
    return state.from + (x * viewSpan()) / this.width;
  }

  /** The left edge and the width of an item's visible part, which is never too thin to see. */
  extent(start, end) {
    const left = Math.max(this.x(start), -2);
    const width = Math.min(this.x(end), this.width + 2) - left;
    return width > 1 ? [left, width] : [Math.floor(left), 1];
  }

  fill(colour, alpha, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
  }

  outline(x, y, width, height) {
    Object.assign(this.pen, { strokeStyle: colours.ink, globalAlpha: 1, lineWidth: 2 });
    this.pen.strokeRect(x, y, width, height);
  }

  /** Writes as much of the text as fits, or nothing. */
  caption(text, colour, alpha, x, y, width) {
    if (width < 26) return;
    const room = width - 7;
    const needed = this.pen.measureText(text).width;
    const letters = Math.floor((text.length * room) / needed) - 2;
    if (needed > room && letters < 5) return;
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha });
    this.pen.fillText(needed > room ? `${text.slice(0, letters)}…` : text, Math.max(x, 0) + 4, y);
  }

  draw() {
    const { canvas, pen } = this;
    this.width = canvas.clientWidth;
    if (!this.width) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `11px ${colours.sans}`, textBaseline: "middle" });
    for (const row of this.laidOut)
      if (row.banded) this.fill(colours.band, 1, 0, row.top + 1, this.width, row.height - 2);
    const least = Math.max((80 * viewSpan()) / this.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const tick = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
    for (let cycle = Math.ceil(state.from / tick) * tick; cycle < state.to; cycle += tick) {
      const x = Math.round(this.x(cycle));
      this.fill(colours.rule, 1, x, 5, 1, this.height);
      pen.fillStyle = colours.muted;
      if (x + 4 + pen.measureText(count(cycle)).width < this.width) pen.fillText(count(cycle), x + 4, AXIS_HEIGHT / 2);
    }
    for (const row of this.laidOut) if (row.isHeading) pen.clearRect(0, row.top, this.width, row.height);
    this.paint();
  }

  /** What is under the pointer, as a description and a way to select it. */
  under(event) {
    const row = this.laidOut.find((each) => event.offsetY < each.top + each.height);
    const slack = (3 * viewSpan()) / this.width;
    return row && this.find(row, this.cycleAt(event.offsetX), slack, event.offsetY - row.top);
  }

  hover(event) {
    const tooltip = byId("tooltip");
    const found = this.under(event);
    tooltip.hidden = !found;
    this.canvas.style.cursor = found ? "pointer" : "";
    if (!found) return;
    tooltip.replaceChildren(...paragraphs(found.description));
    tooltip.style.left = "0";
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const isLow = event.clientY + 18 + height > innerHeight;
    tooltip.style.left = `${clamp(event.clientX + 12, 4, innerWidth - width - 20)}px`;
    tooltip.style.top = `${isLow ? event.clientY - 10 - height : event.clientY + 18}px`;
  }

  listen() {
    let drag = null;
    const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
    on("pointerdown", (event) => {
      if (event.button) return;
      drag = { x: event.clientX, from: state.from, hasMoved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (!drag) return this.hover(event);
      drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3;
      if (drag.hasMoved) setView(drag.from - ((event.clientX - drag.x) * viewSpan()) / this.width, viewSpan());
    });
    on("pointerup", (event) => {
      if (drag && !drag.hasMoved) (this.under(event)?.choose ?? clearSelection)();
      drag = null;
    });
    on("pointercancel", () => (drag = null));
    on("pointerleave", () => (byId("tooltip").hidden = true));
    on("dblclick", (event) => zoom(3, this.cycleAt(event.offsetX)));
    on("wheel", (event) => {
      const pixels = event.deltaMode ? 30 : 1;
      const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (event.ctrlKey || event.metaKey)
        zoom(Math.exp(clamp(-event.deltaY * pixels, -50, 50) / 100), this.cycleAt(event.offsetX));
      else if (sideways) pan(((event.deltaX || event.deltaY) * pixels) / this.width);
      else return;
      event.preventDefault();
    });
  }
}

/** The item that holds a cycle, or else the nearest within `slack` of it. */
function nearest(items, cycle, slack) {
  let best = null;
  for (const item of items) {
    const distance = Math.max(item.start - cycle, cycle - item.end, 0);
    if (distance <= slack) [best, slack] = [item, distance];
  }
  return best;
}
