// The page's data, what each pass changed, and what is selected.

/** @typedef {[id: string, text: string, place: number, variables: string]} Line */
/**
 * @typedef {object} Data
 * @property {string} name
 * @property {string} target
 * @property {number} size
 * @property {[number: number, text: string][]} rows The source.
 * @property {number[][]} places Rows: where code was written, then the calls that it was inlined through.
 * @property {Line[]} lines
 * @property {{name: string, lowers: boolean, runs: [first: number, length: number][]}[]} passes
 * @property {[offset: number | null, line: Line][]} assembly
 * @property {[name: string, isSlot: boolean][]} lanes
 * @property {[lane: number, start: number, end: number, id: string, label: string][]} ranges
 * @property {number[]} calls
 */
/** @typedef {"" | "added" | "changed" | "removed"} Change */
/**
 * One row of a column.
 * @typedef {object} Entry
 * @property {string} id A value, a block or nothing.
 * @property {string} text
 * @property {number[]} place
 * @property {string} [gutter]
 * @property {string} [variables]
 * @property {Change} [change]
 * @property {string} [hint]
 */
/** @typedef {{id: string, place: number[]}} Choice A value or block, or without an id a source line. */

/** @type {Data} */
const data = JSON.parse(element("data").textContent ?? "");
const passes = data.passes.filter((pass) => pass.runs.length > 0);
/** @type {Choice} */
let choice = { id: "", place: [] };

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(string | Node)[]} children Strings become text, never markup.
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
function isBlock(id) {
  return id.startsWith("b");
}

/** @param {number} pass An index into `passes`. */
function linesOf(pass) {
  return passes[pass].runs.flatMap(([first, length]) => data.lines.slice(first, first + length));
}

/**
 * @param {Line} line
 * @returns {Entry}
 */
function entryOf([id, text, place, variables]) {
  return { id, text, place: data.places[place], variables };
}

/**
 * By id, each line's text and block.
 * @param {Line[]} lines
 */
function indexed(lines) {
  let block = "";
  return new Map(lines.map(([id, text]) => [id, { text, block: isBlock(id) ? (block = id) : block }]));
}

/**
 * A pass's lines, each marked with how it differs from the pass before. What was removed follows the last line before
 * it that remains.
 * @param {number} pass
 * @returns {Entry[]}
 */
function changesOf(pass) {
  const lines = linesOf(pass);
  if (pass === 0) return lines.map(entryOf);
  const earlier = linesOf(pass - 1);
  const [before, after] = [indexed(earlier), indexed(lines)];
  /** @type {Map<string, Entry[]>} */
  const removedAfter = new Map();
  /** @type {Entry[]} */
  let removed = [];
  for (const line of earlier) {
    if (after.has(line[0])) removedAfter.set(line[0], (removed = []));
    else removed.push({ ...entryOf(line), change: "removed", gutter: "−" });
  }
  return lines.flatMap((line) => {
    const [entry, old] = [entryOf(line), before.get(line[0])];
    if (!old) Object.assign(entry, { change: "added", gutter: "+" });
    else if (old.text !== entry.text) Object.assign(entry, { change: "changed", gutter: "~", hint: `Was ${old.text}` });
    else if (old.block !== after.get(entry.id)?.block) {
      Object.assign(entry, { change: "changed", gutter: "↕", hint: `Moved from ${old.block}` });
    }
    return [entry].concat(removedAfter.get(entry.id) ?? []);
  });
}

/**
 * How an entry relates to what is selected: it is that, or it comes from the same source line.
 * @param {Choice} entry
 * @returns {"chosen" | "related" | ""}
 */
function relation({ id, place }) {
  if (!choice.id) return place.includes(choice.place[0]) ? "chosen" : "";
  if (id === choice.id) return "chosen";
  return place.length > 0 && place[0] === choice.place[0] ? "related" : "";
}

/**
 * The index of the entry that best shows what is selected, or -1.
 * @param {Entry[]} entries
 * @param {(entry: Entry) => string} relate
 */
function bestMatch(entries, relate = relation) {
  const chosen = entries.findIndex((entry) => relate(entry) === "chosen");
  return chosen >= 0 ? chosen : entries.findIndex((entry) => relate(entry) === "related");
}
