// The chart of the pipes.

const LANE_HEIGHT = 28;
const BAR_TOP = 4;
const BAR_HEIGHT = 18;
const MOST_ARROWS = 120;

class TimelineChart extends Chart {
  laneRow(lane) {
    const share = element("span", "share", percent(lane.busy, blockCycles()));
    const label = element(
      "div",
      "",
      swatch(lane.pipe),
      lane.pipe,
      element("span", "muted role", PIPE_ROLES[lane.pipe]),
      share,
    );
    label.title = `${lane.pipe} is busy for ${count(lane.busy)} and stalled for ${count(lane.stalled)} of ${counted(blockCycles(), "cycle")}`;
    return (lane.row = { height: LANE_HEIGHT, label, lane, banded: true });
  }

  rows() {
    const cores = data.cores.filter(isShown);
    const rows = cores.flatMap((core) => {
      const own = lanes.filter((lane) => lane.core === core).map(this.laneRow);
      return cores.length > 1 ? [{ height: HEADING_HEIGHT, label: element("div", "heading", core.name) }, ...own] : own;
    });
    const label = element("div", "", element("b", "", "Critical path"), element("span", "share muted role", "busy ↓"));
    return state.block === data.slowestBlock ? [{ height: 20, label, isPath: true }, ...rows] : rows;
  }

  paint() {
    for (const row of this.laidOut) {
      if (row.isPath) this.paintPath(row);
      else if (row.lane) this.paintLane(row);
    }
    this.paintArrows();
    const { step } = state.selection;
    if (step && isShown(step.lane.core) && isInView(step)) {
      const [x, width] = this.extent(step.start, step.end);
      this.outline(x - 1, step.lane.row.top + BAR_TOP - 1, width + 2, BAR_HEIGHT + 2);
    }
  }

  emphasis(step) {
    return !state.selection.sites.size || state.selection.sites.has(step.site) ? 1 : DIMMED;
  }

  paintPath({ top }) {
    // Of many stretches that start in one pixel, the longest work and the longest latency are painted.
    const longest = new Map();
    for (const stretch of path.filter(isInView)) {
      const pixel = Math.floor(this.x(stretch.start)) * 2 + stretch.spent;
      const rival = longest.get(pixel);
      if (!rival || stretch.end - stretch.start > rival.end - rival.start) longest.set(pixel, stretch);
    }
    for (const { step, spent, start, end } of longest.values()) {
      const [x, width] = this.extent(start, end);
      const [y, height, alpha] = spent === LANDING ? [top + 8, 3, 0.6] : [top + 4, 11, 1];
      this.fill(colours[step.lane.pipe], alpha * this.emphasis(step), x, y, width, height);
    }
  }

  paintLane({ lane, top }) {
    const colour = colours[lane.pipe];
    const middle = top + BAR_TOP + BAR_HEIGHT / 2;
    const leastStall = (4 * viewSpan()) / this.width;
    // Of many steps within one pixel, only the first of each look is painted.
    const reached = new Map();
    for (const step of lane.steps) {
      if (step.start > state.to) break;
      if (step.complete < state.from) continue;
      if (step.activity !== WORK && step.end - step.start < leastStall && !state.selection.sites.has(step.site))
        continue;
      const emphasis = this.emphasis(step);
      const look = step.activity * 4 + step.critical * 2 + (emphasis < 1);
      const [x, width] = this.extent(step.start, step.end);
      if (x + width < reached.get(look) + 1 && width <= 1) continue;
      reached.set(look, x + width);
      if (step.activity === WORK) this.paintWork(step, colour, emphasis, top);
      else if (state.selection.sites.has(step.site)) this.fill(colours.ink, 0.75, x - 0.5, middle - 2, width + 1, 4);
      else this.paintStall(x, width, middle, emphasis);
    }
  }

  paintWork(step, colour, emphasis, top) {
    const [x, width] = this.extent(step.start, step.end);
    const isSolid = step.critical && emphasis === 1;
    const hasPath = state.block === data.slowestBlock;
    const alpha =
      emphasis < 1 ? (step.critical ? 0.3 : 0.16) : isSolid ? 1 : state.selection.sites.size || !hasPath ? 0.55 : 0.35;
    if (step.end >= state.from) {
      this.fill(colour, alpha, x, top + BAR_TOP, width > 3 ? width - 1 : width, BAR_HEIGHT);
      const ink = isSolid ? colours["on-colour"] : colours.ink;
      this.caption(step.site.name, ink, emphasis < 1 ? 0.55 : 1, x, top + BAR_TOP + BAR_HEIGHT / 2 + 0.5, width);
    }
    const [from, length] = this.extent(step.end, step.complete);
    if (length > 1)
      this.fill(colour, 0.5 * alpha, from - (width > 3), top + BAR_TOP + BAR_HEIGHT - 3, length + (width > 3), 3);
  }

  paintStall(x, width, y, emphasis) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colours.muted, globalAlpha: 0.7 * emphasis, lineWidth: 1 });
    pen.setLineDash([1, 3]);
    pen.beginPath();
    pen.moveTo(Math.round(x), y + 0.5);
    pen.lineTo(x + width, y + 0.5);
    pen.stroke();
    pen.setLineDash([]);
  }

  /** The flags that held a pipe up, once they are few enough to tell apart, and the selected ones. */
  paintArrows() {
    const { sites: chosen, step } = state.selection;
    const visible = arrows
      .filter((wait) => wait.end >= state.from && wait.post.end <= state.to)
      .filter((wait) => isShown(wait.lane.core) && isShown(wait.post.lane.core));
    const lit = visible.filter((wait) => chosen.has(wait.site) || chosen.has(wait.post.site));
    const stalling = visible.filter((wait) => wait.end > wait.start);
    if (stalling.length <= (MOST_ARROWS * this.width) / 1000)
      for (const wait of stalling) this.paintArrow(wait, chosen.size ? 0.15 : 0.4);
    for (const wait of lit)
      if (lit.length <= MOST_ARROWS || wait === step || wait.post === step) this.paintArrow(wait, 0.9);
  }

  paintArrow(wait, alpha) {
    const { pen } = this;
    const [fromY, toY] = [wait.post, wait].map((step) => step.lane.row.top + BAR_TOP + BAR_HEIGHT / 2);
    const way = Math.sign(toY - fromY) || 1;
    const [fromX, toX, tipY] = [this.x(wait.post.end), this.x(wait.end), toY - (way * BAR_HEIGHT) / 2];
    Object.assign(pen, { strokeStyle: colours.ink, fillStyle: colours.ink, globalAlpha: alpha, lineWidth: 1 });
    pen.beginPath();
    pen.moveTo(fromX, fromY + way * (BAR_HEIGHT / 2 - 3));
    pen.bezierCurveTo(fromX, (fromY + toY) / 2, toX, (fromY + toY) / 2, toX, tipY - way * 4);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(toX, tipY);
    pen.lineTo(toX - 2.5, tipY - way * 4);
    pen.lineTo(toX + 2.5, tipY - way * 4);
    pen.fill();
  }

  find(row, cycle, slack) {
    let step = row.isPath ? nearest(path, cycle, slack)?.step : null;
    if (row.lane) {
      const work = row.lane.steps.filter((each) => each.activity === WORK);
      step = nearest(work, cycle, slack) ?? nearest(row.lane.steps, cycle, slack);
    }
    return step && { description: describeStep(step), choose: () => selectStep(step) };
  }
}
