// A lane for each register and spill slot, along the instructions. Only the part in view exists.

const [LANE_HEIGHT, MIN_STEP, LABEL_CHARACTER] = [16, 12, 7];
const LANE_NAME_WIDTH = 18 + LABEL_CHARACTER * data.lanes.reduce((most, [name]) => Math.max(most, name.length), 4);

/** Registers and slots scroll up and down apart, so that both are in view. */
class Pane {
  /**
   * @param {string} id
   * @param {boolean} holdsSlots
   */
  constructor(id, holdsSlots) {
    this.scroller = element(id);
    this.sheet = this.scroller.appendChild(make("div", "sheet"));
    /** The first row of the registers' pane names the blocks. */
    this.firstRow = holdsSlots ? 0 : 1;
    const lanes = [...data.lanes.keys()].filter((lane) => data.lanes[lane][1] === holdsSlots);
    this.rows = new Map(lanes.map((lane, row) => [lane, row + this.firstRow]));
    this.sheet.style.height = `${(lanes.length + this.firstRow) * LANE_HEIGHT + 4}px`;
    this.scroller.hidden = holdsSlots && lanes.length === 0;
  }

  /** @param {number[]} lanes The first of these that it has comes into view. */
  reveal(lanes) {
    const row = lanes.map((lane) => this.rows.get(lane)).find((found) => found !== undefined);
    const [top, { scrollTop, clientHeight }] = [(row ?? 0) * LANE_HEIGHT, this.scroller];
    if (row !== undefined && (top < scrollTop || top + LANE_HEIGHT > scrollTop + clientHeight)) this.scroller.scrollTop = top - clientHeight / 3;
  }
}

class Ranges {
  constructor() {
    this.section = element("ranges");
    this.panes = [new Pane("registers", false), new Pane("slots", true)];
    this.numbers = new Map(instructions.map(({ id }, index) => [id, index]));
    this.blocks = instructions.flatMap(({ block }, start) => (block === instructions[start - 1]?.block ? [] : [{ id: block ?? "", start }]));
    const [registers, slots] = this.panes.map((pane) => pane.rows.size);
    this.section.querySelector("small")?.append(`registers: ${registers}, spill slots: ${slots}`);
    for (const { scroller } of this.panes) {
      scroller.addEventListener("scroll", () => {
        this.panes.filter((pane) => pane.scroller.scrollLeft !== scroller.scrollLeft).forEach((pane) => (pane.scroller.scrollLeft = scroller.scrollLeft));
        this.draw();
      });
      scroller.addEventListener("keydown", (event) => this.onKey(event));
      new ResizeObserver(() => this.draw()).observe(scroller);
    }
  }

  /** The width of an instruction. */
  get step() {
    return Math.max(MIN_STEP, (this.panes[0].scroller.clientWidth - LANE_NAME_WIDTH - 8) / instructions.length);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(instructions[(this.numbers.get(choice.id) ?? -1) + step] ?? choice);
  }

  reveal() {
    const { scroller } = this.panes[0];
    const index = this.blocks.find(({ id }) => id === choice.id)?.start ?? bestMatch(instructions);
    const x = index * this.step;
    this.draw();
    if (index >= 0 && (x < scroller.scrollLeft || x > scroller.scrollLeft + scroller.clientWidth - 2 * LANE_NAME_WIDTH)) {
      this.panes.forEach((pane) => (pane.scroller.scrollLeft = x - scroller.clientWidth / 3));
    }
    const holding = data.ranges.filter(([, , , id]) => id === choice.id).map(([lane]) => lane);
    const accessed = data.traffic.filter(([, at]) => at === index).map(([lane]) => lane);
    this.panes.forEach((pane) => pane.reveal([...accessed, ...holding]));
  }

  draw() {
    this.panes.filter((pane) => !pane.scroller.hidden).forEach((pane) => this.drawPane(pane));
  }

  /** @param {Pane} pane */
  drawPane({ scroller: { scrollLeft, clientWidth }, sheet, rows, firstRow }) {
    const { step } = this;
    const [first, last] = [scrollLeft / step, (scrollLeft + clientWidth) / step];
    /** @type {(made: HTMLElement, start: number, end: number, row?: number) => HTMLElement} */
    const put = (made, start, end, row = 0) => {
      // A range that starts out of view keeps its label in view.
      const [from, to] = [Math.max(start, first), Math.min(end, last)];
      made.style.cssText = `left:${LANE_NAME_WIDTH + from * step}px;width:${Math.max(4, (to - from) * step - 1)}px;top:${row * LANE_HEIGHT}px`;
      return made;
    };
    /** @param {number} at */
    const isInView = (at) => at + 1 > first && at < last;
    const boundaries = this.blocks.flatMap(({ id, start }, index) => {
      const end = this.blocks[index + 1]?.start ?? instructions.length;
      if (end <= first || start > last) return [];
      const hasRoom = firstRow > 0 && (end - start) * step > LABEL_CHARACTER * id.length;
      const name = make("span", id === choice.id ? "id chosen" : "id", hasRoom ? id : "");
      name.addEventListener("click", () => choose({ id, place: [] }, this));
      return [put(make("div", "boundary", name), start, end)];
    });
    const calls = data.calls.filter(isInView).map((at) => put(make("div", "call"), at + 0.25, at + 0.85));
    const marked = [this.numbers.get(choice.id) ?? -1].filter(isInView).map((at) => put(make("div", "mark"), at, at + 1));
    const bars = data.ranges.filter(([lane, start, end]) => rows.has(lane) && end > first && start < last);
    const accesses = data.traffic.filter(([lane, at]) => rows.has(lane) && isInView(at));
    const names = [...(firstRow > 0 ? [[-1, 0]] : []), ...rows].map(([lane, row]) => {
      const made = make("div", "lane", data.lanes[lane]?.[0] ?? "");
      made.style.cssText = `left:${scrollLeft}px;top:${row * LANE_HEIGHT}px;width:${LANE_NAME_WIDTH - 4}px`;
      return made;
    });
    sheet.style.width = `${LANE_NAME_WIDTH + instructions.length * step}px`;
    sheet.replaceChildren(
      ...boundaries,
      ...calls,
      ...bars.map((range) => put(this.bar(range), range[1], range[2], rows.get(range[0]))),
      ...accesses.map((access) => put(this.access(access), access[1] + 0.25, access[1] + 0.85, rows.get(access[0]))),
      ...marked,
      ...names,
    );
  }

  /** @param {Data["ranges"][0]} range */
  bar([lane, start, end, id, label, isVariable]) {
    const definition = instructions[this.numbers.get(id) ?? -1] ?? { id, text: "", place: [] };
    const [location, isSlot] = data.lanes[lane];
    const isWide = (end - start) * this.step > LABEL_CHARACTER * Math.min(label.length, 3) + 4;
    const classes = [isSlot && "spilled", isVariable && "variable", id === choice.id && "chosen"].filter(Boolean);
    const bar = make("div", `range ${classes.join(" ")}`, isWide ? label : "");
    bar.title = `${label} in ${location}\n${definition.text}`;
    bar.dataset.id = id;
    bar.addEventListener("click", () => choose(definition, this));
    return bar;
  }

  /** @param {Data["traffic"][0]} access */
  access([lane, at, id, isStore]) {
    const made = make("div", `access ${isStore ? "store" : "reload"}`);
    made.title = `${isStore ? "Store" : "Reload"} of ${id} in ${data.lanes[lane][0]}`;
    made.addEventListener("click", () => choose(instructions[at], this));
    return made;
  }
}
