// The chart of the memories. Address 0 is at the top of each, and the highest address in use at the bottom.

const MAP_MARGIN = 4;

class MemoryChart extends Chart {
  rows() {
    return this.byCore(memories, (memory) => {
      const places = new Set(memory.stays.map((stay) => stay.low)).size;
      const fullness = element("span", "muted", bytes(memory.used), element("span", "role", ` of ${bytes(memory.capacity)}`));
      const range = element("span", "muted role", `bytes 0 to ${count(memory.top)}`);
      const label = element("div", "space", element("span", "", element("b", "", memory.space), ` ${percent(memory.used, memory.capacity)} used`), fullness);
      const height = clamp(24 * places + 2 * MAP_MARGIN, 42, 220);
      if (height > 54) label.append(range);
      return { height, label, memory, banded: true };
    });
  }

  /** The top and the height of some bytes. */
  band({ memory, top, height }, { low, high }) {
    const scale = (height - 2 * MAP_MARGIN) / memory.top;
    const size = (high - low) * scale;
    return [top + MAP_MARGIN + low * scale, size > 4 ? size - 1 : Math.max(size, 1.5)];
  }

  paint() {
    const { sites: chosen, tiles: declared, stay: chosenStay } = state.selection;
    const emphasis = (item) => (!(chosen.size + declared.size) || chosen.has(item.step.site) || declared.has(item.tile) ? 1 : DIMMED);
    for (const row of this.laidOut.filter((each) => each.memory)) {
      const paintAll = (items, alphaOf) => {
        const reached = new Map();
        for (const item of items) {
          if (!isInView(item)) continue;
          const [x, width] = this.extent(item.start, item.end);
          const [y, height] = this.band(row, item);
          const look = Math.round(y) * 1000 + Math.round(height) + emphasis(item) / 2;
          if (width <= 1 && Math.abs(x - reached.get(look)) < 1) continue;
          reached.set(look, x);
          this.fill(colours[item.step.lane.pipe], alphaOf(item) * emphasis(item), x, y, width > 3 ? width - 1 : width, height);
        }
      };
      paintAll(row.memory.stays, () => 0.17);
      paintAll(row.memory.uses, (use) => (use.writes ? 0.5 : 0.3));
      for (const stay of row.memory.stays.filter(isInView)) {
        const [x, width] = this.extent(stay.start, stay.end);
        const [y, height] = this.band(row, stay);
        if (height >= 10) this.caption(stay.tile.name, colours.ink, emphasis(stay) < 1 ? 0.5 : 1, x, y + height / 2 + 0.5, width);
        if (stay === chosenStay) this.outline(x, y, width, height);
      }
    }
  }

  find(row, cycle, slack, offset) {
    if (!row.memory) return null;
    const within = (margin) =>
      row.memory.stays.filter((stay) => {
        const [y, height] = this.band(row, stay);
        return Math.abs(row.top + offset - y - height / 2) <= height / 2 + margin;
      });
    const stay = nearest(within(0), cycle, slack) ?? nearest(within(3), cycle, slack);
    return stay && { description: describeStay(stay, row.memory), choose: () => selectStay(stay, row.memory) };
  }
}
