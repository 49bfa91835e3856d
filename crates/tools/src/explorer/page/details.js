// What is known of the selection: why it is as it is, where it was spilled, and which passes touched it.

const MAX_LISTED = 200;

class Details {
  constructor() {
    this.section = element("details");
    this.scroller = /** @type {HTMLElement} */ (this.section.querySelector(".scroller"));
  }

  reveal() {
    const isAbout = (/** @type {Entry} */ remark) => (choice.id ? remark.id === choice.id : choice.place.length === 0 || relation(remark) === "chosen");
    const remarks = data.remarks.map(entryOfRemark).filter(isAbout);
    const subject = choice.id || (choice.place.length > 0 ? `line ${data.rows[choice.place[0]][0]}` : "the function");
    const hadFocus = this.scroller.contains(document.activeElement);
    this.section.querySelector("small")?.replaceChildren(`of ${subject}`);
    this.scroller.replaceChildren(
      ...this.list("remarks", remarks, (remark) => [button(`link ${remark.remark}`, remark.text, () => choose(remark))]),
      ...(choice.id ? this.aboutValue(choice.id) : []),
    );
    if (hadFocus) this.scroller.focus();
  }

  /** @param {string} id */
  aboutValue(id) {
    const history = historyOf(id);
    const operands = new Set(entryIn(graph.pass, id)?.text.match(/(?<= )[vb]\d+\b/g) ?? []);
    const traffic = data.traffic.filter(([, at, moved]) => moved === id || instructions[at].id === id);
    return [
      ...this.list("spills", traffic, ([lane, at, moved, isStore]) => {
        const [access, isOwn] = [`${isStore ? "stored to" : "reloaded from"} ${data.lanes[lane][0]}`, moved === id];
        const text = isOwn ? `${access} by ${instructions[at].id}` : `${moved} is ${access} here`;
        return [button("link", text, () => choose(isOwn ? instructions[at] : choiceOf(moved)))];
      }),
      ...this.list("history", history, ({ pass, verb, text }) => [
        button("link", `${verb} by ${passes[pass].name}`, () => bringForward(passColumns[pass])),
        make("span", "note", ` ${text}`),
      ]),
      ...this.list("operands", [...operands], (operand) => [button("link", operand, () => choose(choiceOf(operand)))]),
    ];
  }

  /**
   * @template Item
   * @param {string} title
   * @param {Item[]} items
   * @param {(item: Item) => Node[]} show
   */
  list(title, items, show) {
    const rows = items.slice(0, MAX_LISTED).map((item) => make("li", "", ...show(item)));
    if (items.length > MAX_LISTED) rows.push(make("li", "note", `and ${items.length - MAX_LISTED} more`));
    return rows.length > 0 ? [make("h3", "", title), make("ul", title, ...rows)] : [];
  }
}

/**
 * @param {string} id
 * @returns {Choice}
 */
function choiceOf(id) {
  return { id, place: data.places[data.lines.find(([own]) => own === id)?.[2] ?? 0] };
}
