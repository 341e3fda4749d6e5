// The chart of the memories. Addresses grow downwards, on a scale that shrinks gaps and keeps small tiles visible.

const TEXT_HEIGHT = 14;
const TALLEST_BAND = 28;
const GAP_HEIGHT = 6;
const TALLEST_MAP = 440;

/** Cuts a memory at each edge of a tile, and gives each band between two cuts its place in the map. */
function bandsOf({ stays }) {
  const places = new Map(stays.map((stay) => [`${stay.low} ${stay.high} ${stay.tile.name}`, stay]));
  const edges = [...new Set([0, ...stays.flatMap((stay) => [stay.low, stay.high])])].sort(
    (first, second) => first - second,
  );
  const bands = edges.slice(1).map((high, index) => ({ low: edges[index], high, tile: null, isShared: false }));
  let largest = 1;
  for (const { low, high, tile } of places.values()) {
    largest = Math.max(largest, high - low);
    for (let index = bandIndex(bands, low); bands[index]?.low < high; index++) {
      const band = bands[index];
      band.isShared ||= band.tile !== null && band.tile.name !== tile.name;
      band.tile = tile;
    }
  }
  const wanted = ({ low, high, tile }) =>
    tile ? TEXT_HEIGHT + ((TALLEST_BAND - TEXT_HEIGHT) * (high - low)) / largest : GAP_HEIGHT;
  const scale = Math.min(1, TALLEST_MAP / bands.reduce((sum, band) => sum + wanted(band), 0));
  let top = 1;
  for (const band of bands) {
    Object.assign(band, { top, height: wanted(band) * scale });
    top += band.height;
  }
  return bands;
}

function bandIndex(bands, address) {
  let [first, last] = [0, bands.length - 1];
  while (first < last) {
    const middle = (first + last) >> 1;
    if (bands[middle].high <= address) first = middle + 1;
    else last = middle;
  }
  return first;
}

function addressLabels(bands) {
  const label = element("div", "addresses");
  let reached = -1;
  for (const band of bands.filter((each) => each.tile)) {
    if (band.top < reached || band.top + TEXT_HEIGHT - 3 > bands.at(-1).top + bands.at(-1).height) continue;
    const name = band.isShared || band.height < TEXT_HEIGHT - 4 ? "" : band.tile.name;
    const entry = label.appendChild(
      element("div", "", element("span", "role", name), element("span", "muted", count(band.low))),
    );
    entry.title = name;
    entry.style.top = `${band.top}px`;
    reached = band.top + TEXT_HEIGHT - 2;
  }
  return label;
}

class MemoryChart extends Chart {
  rows() {
    const hasSeveralCores = data.cores.filter(isShown).length > 1;
    return memories
      .filter((memory) => isShown(memory.core))
      .flatMap((memory) => {
        const bands = (memory.bands ??= bandsOf(memory));
        const offset = (address) => {
          const band = bands[bandIndex(bands, address)];
          return band.top + (band.height * (address - band.low)) / (band.high - band.low);
        };
        for (const item of [...memory.stays, ...memory.uses]) {
          const height = offset(item.high) - (item.top = offset(item.low));
          item.height = height > 4 ? height - 1 : Math.max(height, 1.5);
        }
        const fullness = `${bytes(memory.used)} of ${bytes(memory.capacity)} used`;
        const title = hasSeveralCores ? `${memory.core.name}: ${memory.space}` : memory.space;
        return [
          {
            height: HEADING_HEIGHT,
            label: element("div", "heading", title, element("span", "muted", fullness)),
            isHeading: true,
          },
          { height: Math.ceil(offset(bands.at(-1).high)) + 1, label: addressLabels(bands), memory, banded: true },
        ];
      });
  }

  emphasis(item) {
    const { sites: chosen, tiles: declared } = state.selection;
    return (declared.size ? declared.has(item.tile) : !chosen.size || chosen.has(item.step.site)) ? 1 : DIMMED;
  }

  paint() {
    for (const row of this.laidOut.filter((each) => each.memory)) {
      const stays = row.memory.stays.filter(isInView);
      this.paintAll(row, stays, () => 0.17);
      this.paintAll(row, row.memory.uses.filter(isInView), (use) => (use.writes ? 0.5 : 0.3));
      // Stays overlap where a kernel lacks sync, and then only the first has room for its name.
      const namedUpTo = new Map();
      for (const stay of stays) {
        const [x, width] = this.extent(stay.start, stay.end);
        const y = row.top + stay.top;
        if (stay.height >= 10 && !(stay.start < namedUpTo.get(stay.low))) {
          const alpha = this.emphasis(stay) < 1 ? 0.6 : 1;
          this.caption(stay.tile.name, colours.ink, alpha, x, y + stay.height / 2 + 0.5, width);
          namedUpTo.set(stay.low, stay.end);
        }
        if (stay === state.selection.stay) this.outline(x, y, width, stay.height);
      }
    }
  }

  paintAll(row, items, alphaOf) {
    // Of many items within one pixel, only the first of each look is painted.
    const reached = new Map();
    for (const item of items) {
      const [x, width] = this.extent(item.start, item.end);
      const emphasis = this.emphasis(item);
      const look = (Math.round(item.top) * TALLEST_MAP + Math.round(item.height)) * 2 + (emphasis < 1);
      if (width <= 1 && Math.abs(x - reached.get(look)) < 1) continue;
      reached.set(look, x);
      this.fill(
        colours[item.step.lane.pipe],
        alphaOf(item) * emphasis,
        x,
        row.top + item.top,
        width > 3 ? width - 1 : width,
        item.height,
      );
    }
  }

  find({ memory }, cycle, slack, y) {
    if (!memory) return null;
    const within = (margin) =>
      memory.stays.filter((stay) => stay.top - margin <= y && y <= stay.top + stay.height + margin);
    const stay = nearest(within(0), cycle, slack) ?? nearest(within(3), cycle, slack);
    return stay && { description: describeStay(stay, memory), choose: () => selectStay(stay, memory) };
  }
}
