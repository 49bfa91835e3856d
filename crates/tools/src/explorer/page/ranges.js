// A lane for each register and spill slot, along the instructions. Only the part in view exists.

const [LANE_HEIGHT, LANE_NAME_WIDTH, MIN_STEP] = [16, 52, 12];

class Ranges {
  constructor() {
    this.section = element("ranges");
    this.scroller = /** @type {HTMLElement} */ (this.section.querySelector(".scroller"));
    this.sheet = this.scroller.appendChild(make("div", "sheet"));
    this.sheet.style.height = `${(data.lanes.length + 1) * LANE_HEIGHT + 4}px`;
    /** @type {Entry[]} */
    this.instructions = [];
    /** @type {{id: string, start: number}[]} */
    this.blocks = [];
    for (const entry of linesOf(passes.length - 1).map(entryOf)) {
      if (isBlock(entry.id)) this.blocks.push({ id: entry.id, start: this.instructions.length });
      else this.instructions.push(entry);
    }
    this.definitions = new Map(this.instructions.map((entry) => [entry.id, entry]));
    const slots = data.lanes.filter(([, isSlot]) => isSlot).length;
    this.section.querySelector("small")?.append(`registers: ${data.lanes.length - slots}, spill slots: ${slots}`);
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  /** The width of an instruction. */
  get step() {
    return Math.max(MIN_STEP, (this.scroller.clientWidth - LANE_NAME_WIDTH - 8) / this.instructions.length);
  }

  reveal() {
    const index = this.blocks.find(({ id }) => id === choice.id)?.start ?? bestMatch(this.instructions);
    const [x, { scrollLeft, clientWidth }] = [index * this.step, this.scroller];
    this.draw();
    if (index >= 0 && (x < scrollLeft || x > scrollLeft + clientWidth - 2 * LANE_NAME_WIDTH)) {
      this.scroller.scrollLeft = x - clientWidth / 3;
    }
  }

  draw() {
    const { step, scroller: { scrollLeft, clientWidth } } = this;
    const [first, last] = [scrollLeft / step - 1, (scrollLeft + clientWidth) / step];
    /** @type {(made: HTMLElement, start: number, end: number, lane: number) => HTMLElement} */
    const put = (made, start, end, lane) => {
      // A range that starts out of view keeps its label in view.
      const [from, to] = [Math.max(start, first + 1), Math.min(end, last)];
      made.style.cssText = `left:${LANE_NAME_WIDTH + from * step}px;width:${Math.max(4, (to - from) * step - 1)}px;top:${lane * LANE_HEIGHT}px`;
      return made;
    };
    const boundaries = this.blocks.flatMap(({ id, start }, index) => {
      const end = this.blocks[index + 1]?.start ?? this.instructions.length;
      if (end <= first + 1 || start > last) return [];
      const name = make("span", id === choice.id ? "id chosen" : "id", (end - start) * step > 7 * id.length ? id : "");
      name.addEventListener("click", () => choose({ id, place: [] }, this));
      return [put(make("div", "boundary", name), start, end, 0)];
    });
    const calls = data.calls.filter((at) => at > first && at < last).map((at) => put(make("div", "call"), at + 0.25, at + 0.85, 0));
    const bars = data.ranges.filter(([, start, end]) => end > first + 1 && start < last).map(([lane, start, end, id, label]) => {
      const definition = this.definitions.get(id) ?? { id, text: "", place: [], variables: "" };
      const [location, isSlot] = data.lanes[lane];
      const kind = isSlot ? "spilled" : definition.variables ? "variable" : "";
      const isWide = (end - start) * step > 7 * Math.min(label.length, 3) + 4;
      const bar = make("div", `range ${kind} ${relation(definition)}`, isWide ? label : "");
      bar.title = `${label} in ${location}\n${definition.text}`;
      bar.dataset.id = id;
      bar.addEventListener("click", () => choose(definition, this));
      return put(bar, start, end, lane + 1);
    });
    const names = [[""], ...data.lanes].map(([name], lane) => {
      const made = make("div", "lane", name);
      made.style.cssText = `left:${scrollLeft}px;top:${lane * LANE_HEIGHT}px`;
      return made;
    });
    this.sheet.style.width = `${LANE_NAME_WIDTH + this.instructions.length * step}px`;
    this.sheet.replaceChildren(...boundaries, ...calls, ...bars, ...names);
  }
}
