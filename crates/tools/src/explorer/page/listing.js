// A column of text. Only the rows in view exist.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 8;
const MAX_COLUMNS = 400;

/** Each group's name is the class of what it matches. */
const TOKENS = {
  source: new RegExp(
    [
      /(?<note>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*\*?(?: .*|\/|$))/,
      /(?<symbol>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])+')/,
      /\b(?<op>break|case|const|continue|default|do|else|for|goto|if|return|sizeof|static|struct|switch|while)\b/,
      /\b(?<number>\d[\w.]*)/,
    ].map((part) => part.source).join("|"),
    "g",
  ),
  ssa: new RegExp(
    [
      /(?<symbol>@(?:"(?:\\.|[^"\\])*"|[^\s}%,]+))/,
      /(?<location>%&?\w+)/,
      /(?<note><\w+>|\b(?:align|tag|frequency)=\w+)/,
      /(?<=^| )(?<id>[vb]\d+)\b/,
      /\b(?<op>[A-Z][\w.]*)/,
      /(?<number>-?\b\d[\w.]*)/,
    ].map((part) => part.source).join("|"),
    "g",
  ),
  assembly: /(?<symbol>#.*)|^(?<id>b\d+)|^(?<op>\w+)|\b(?<number>\d\w*)/g,
};

class Listing {
  /**
   * @param {string} name
   * @param {keyof typeof TOKENS} language
   * @param {() => Entry[]} load Called when the column is first shown, and again after `reset`.
   */
  constructor(name, language, load) {
    this.name = name;
    this.language = language;
    this.load = load;
    /** @type {Entry[]} */
    this.entries = [];
    this.heading = make("h2", "", name);
    this.sheet = make("div", "sheet");
    this.scroller = make("div", "scroller", this.sheet);
    this.section = make("section", "", this.heading, this.scroller);
    this.section.id = `column-${name}`;
    this.section.hidden = true;
    /** The row that the keys move from. */
    this.cursor = -1;
    Object.assign(this.scroller, { tabIndex: 0, role: "listbox", ariaLabel: name });
    this.sheet.role = "presentation";
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  reset() {
    [this.entries, this.cursor] = [[], -1];
    if (!this.section.hidden) this.show();
  }

  show() {
    this.section.hidden = false;
    if (this.entries.length === 0) {
      this.entries = this.load();
      this.measure();
    }
    const firstChange = this.entries.findIndex((entry) => entry.change);
    this.scrollTo(firstChange);
    this.reveal();
  }

  measure() {
    /** @param {(entry: Entry) => number} length */
    const longest = (length) => this.entries.reduce((most, entry) => Math.max(most, length(entry)), 1);
    const gutter = longest((entry) => entry.gutter?.length ?? 0) + 2;
    const text = longest((entry) => entry.text.replaceAll("\t", "    ").length + (entry.variables?.length ?? 0));
    this.sheet.style.setProperty("--gutter", `${gutter}ch`);
    this.sheet.style.width = `${gutter + Math.min(text, MAX_COLUMNS) + 5}ch`;
    this.sheet.style.height = `${this.entries.length * ROW_HEIGHT}px`;
    const counts = Object.entries({ added: "+", changed: "~", removed: "−" }).flatMap(([change, sign]) => {
      const count = this.entries.filter((entry) => entry.change === change).length;
      return count > 0 ? [make("small", change, `${sign}${count}`)] : [];
    });
    this.heading.replaceChildren(this.name, ...counts);
  }

  /** @param {Entry} entry */
  relate(entry) {
    if (this.language !== "source") return relation(entry);
    if (isBlock(choice.id)) return chosenRows.has(entry.place[0]) ? "related" : "";
    const depth = choice.place.indexOf(entry.place[0]);
    return depth < 0 ? "" : depth === 0 ? "chosen" : "related";
  }

  /** Brings what is selected into view. */
  reveal() {
    this.cursor = bestMatch(this.entries, (entry) => this.relate(entry));
    this.scrollTo(this.cursor);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const [page, all] = [Math.floor(this.scroller.clientHeight / ROW_HEIGHT), this.entries.length];
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: all, Home: -all, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const from = this.cursor < 0 ? Math.ceil(this.scroller.scrollTop / ROW_HEIGHT) - 1 : this.cursor;
    this.cursor = Math.max(0, Math.min(all - 1, from + step));
    this.scrollTo(this.cursor);
    choose(this.entries[this.cursor], this);
  }

  /** @param {number} index */
  scrollTo(index) {
    const [top, { scrollTop, clientHeight }] = [index * ROW_HEIGHT, this.scroller];
    if (index >= 0 && (top < scrollTop || top + 2 * ROW_HEIGHT > scrollTop + clientHeight)) {
      this.scroller.scrollTop = top - clientHeight / 3;
    }
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const visible = this.entries.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    this.sheet.replaceChildren(...visible.map((entry, index) => this.row(entry, first + index)));
    this.scroller.setAttribute("aria-activedescendant", this.sheet.querySelector(".cursor")?.id ?? "");
  }

  /**
   * @param {Entry} entry
   * @param {number} index
   */
  row(entry, index) {
    const [kind, relation] = [this.kindOf(entry), this.relate(entry)];
    const indent = entry.remark ? "  ↳ " : this.language === "ssa" && !kind ? " " : "";
    const row = make("div", `row ${kind} ${entry.change ?? ""} ${entry.remark ? "" : relation}`, make("span", "gutter", entry.gutter ?? ""));
    row.append(make("span", "", indent, ...(kind === "heading" || entry.remark ? [entry.text] : this.tokens(entry.text))));
    Object.assign(row, { id: `row-${this.name}-${index}`, role: "option", ariaSelected: String(relation === "chosen") });
    row.classList.toggle("cursor", index === this.cursor);
    if (entry.variables) row.append(make("span", "variables", entry.variables));
    row.style.top = `${index * ROW_HEIGHT}px`;
    row.title = entry.remark ? entry.text : (entry.hint ?? "");
    row.dataset.id = entry.id;
    row.addEventListener("click", ({ target }) => {
      // Dragging over text selects the text.
      if (getSelection()?.isCollapsed === false) return;
      this.cursor = index;
      const operand = target instanceof HTMLElement && target.matches(".id") ? target.textContent : "";
      if (operand && operand !== entry.id) choose(this.entries.find(({ id }) => id === operand) ?? { id: operand, place: [] }, this);
      else choose(entry, this);
    });
    return row;
  }

  /** @param {Entry} entry */
  kindOf(entry) {
    if (entry.remark) return `remark ${entry.remark}`;
    if (this.language === "source") return entry.gutter ? "" : "heading";
    return isBlock(entry.id) ? "label" : "";
  }

  /** @param {string} text */
  tokens(text) {
    /** @type {(string | Node)[]} */
    const parts = [];
    let end = 0;
    for (const match of text.slice(0, MAX_COLUMNS).matchAll(TOKENS[this.language])) {
      const [kind] = Object.entries(match.groups ?? {}).find(([, found]) => found) ?? [""];
      const isChosen = kind === "id" && match[0] === choice.id;
      parts.push(text.slice(end, match.index), make("span", isChosen ? "id chosen" : kind, match[0]));
      end = match.index + match[0].length;
    }
    return [...parts, text.slice(end)];
  }
}
