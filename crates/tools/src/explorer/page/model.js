// The page's data, what each pass changed, and what is selected.

/** @typedef {[id: string, text: string, place: number, variables: string, isConditional: boolean]} Line */
/** @typedef {{kind: string, text: string, id: string, place: number}} Remark */
/**
 * @typedef {object} Data
 * @property {string} name
 * @property {string} symbol
 * @property {string | null} overview
 * @property {string} target
 * @property {number} size
 * @property {[number: number, text: string][]} rows The source.
 * @property {number[][]} places Rows: where code was written, then the calls that it was inlined through.
 * @property {Line[]} lines
 * @property {{name: string, lowers: boolean, runs: [first: number, length: number][]}[]} passes
 * @property {[offset: number | null, line: Line][]} assembly
 * @property {Remark[]} remarks
 * @property {[name: string, isSlot: boolean][]} lanes
 * @property {[lane: number, start: number, end: number, id: string, label: string, isVariable: boolean][]} ranges
 * @property {[lane: number, instruction: number, id: string, isStore: boolean][]} traffic
 * @property {number[]} calls
 */
/** @typedef {"" | "added" | "changed" | "removed"} Change */
/**
 * One row of a column.
 * @typedef {object} Entry
 * @property {string} id A value, a block or nothing.
 * @property {string} text
 * @property {number[]} place
 * @property {string} [block] The block that it is in.
 * @property {string} [gutter]
 * @property {string} [variables]
 * @property {boolean} [isConditional]
 * @property {Change} [change]
 * @property {string} [hint]
 * @property {string} [remark] The kind of remark, if the row is one.
 */
/** @typedef {{id: string, place: number[], block?: string}} Choice A value or block, or without an id a source line. */

/** @type {Data} */
const data = JSON.parse(element("data").textContent ?? "");
const passes = data.passes.filter((pass) => pass.runs.length > 0);
/** The last pass without its labels. The live ranges number these. */
const instructions = entriesOf(linesOf(passes.length - 1)).filter(({ id }) => !isBlock(id));
/** @type {Choice} */
const NOTHING = { id: "", place: [] };
let choice = NOTHING;
/** The instructions that store or reload the chosen value. */
/** @type {Set<string>} */
let chosenTraffic = new Set();
/** The source rows of the chosen block. */
/** @type {Set<number>} */
let chosenRows = new Set();

/** @param {string} id */
function isBlock(id) {
  return id.startsWith("b");
}

/** @param {number} pass An index into `passes`. */
function linesOf(pass) {
  return passes[pass].runs.flatMap(([first, length]) => data.lines.slice(first, first + length));
}

/**
 * @param {Line[]} lines
 * @returns {Entry[]}
 */
function entriesOf(lines) {
  let block = "";
  return lines.map(([id, text, place, variables, isConditional]) => {
    if (isBlock(id)) block = id;
    return { id, text, place: data.places[place], variables, isConditional, block };
  });
}

/**
 * How an entry differs from itself in the pass before.
 * @param {Entry | undefined} old
 * @param {Entry} entry
 * @returns {{change: Change, gutter: string, hint?: string} | undefined}
 */
function difference(old, entry) {
  if (!old) return { change: "added", gutter: "+" };
  if (old.text !== entry.text) return { change: "changed", gutter: "~", hint: `Was ${old.text}` };
  return old.block === entry.block ? undefined : { change: "changed", gutter: "↕", hint: `Moved from ${old.block}` };
}

/**
 * A pass's lines, each marked with how it differs from the pass before. What was removed follows the last line before
 * it that remains.
 * @param {number} pass
 * @returns {Entry[]}
 */
function changesOf(pass) {
  const entries = entriesOf(linesOf(pass));
  if (pass === 0) return entries;
  const earlier = entriesOf(linesOf(pass - 1));
  const [before, after] = [new Map(earlier.map((entry) => [entry.id, entry])), new Set(entries.map(({ id }) => id))];
  /** @type {Map<string, Entry[]>} */
  const removedAfter = new Map();
  /** @type {Entry[]} */
  let removed = [];
  for (const entry of earlier) {
    if (after.has(entry.id)) removedAfter.set(entry.id, (removed = []));
    else removed.push({ ...entry, change: "removed", gutter: "−" });
  }
  return entries.flatMap((entry) => [{ ...entry, ...difference(before.get(entry.id), entry) }, ...(removedAfter.get(entry.id) ?? [])]);
}

/**
 * A value or block as a pass leaves it, if it exists there.
 * @param {number} pass
 * @param {string} id
 * @returns {Entry | undefined}
 */
function entryIn(pass, id) {
  let block = "";
  for (const [first, length] of passes[pass].runs) {
    for (let index = first; index < first + length; index++) {
      const line = data.lines[index];
      if (isBlock(line[0])) block = line[0];
      if (line[0] === id) return { ...entriesOf([line])[0], block };
    }
  }
}

/**
 * The passes that made, changed, moved or removed a value or block.
 * @param {string} id
 */
function historyOf(id) {
  const states = passes.map((_, pass) => entryIn(pass, id));
  return states.flatMap((entry, pass) => {
    const old = states[pass - 1];
    if (!entry) return old ? [{ pass, verb: "removed", text: "" }] : [];
    const verb = { "+": "made", "~": "changed", "↕": "moved" }[difference(old, entry)?.gutter ?? ""];
    return verb ? [{ pass, verb, text: entry.text }] : [];
  });
}

/**
 * @param {Remark} remark
 * @returns {Entry}
 */
function entryOfRemark({ kind, text, id, place }) {
  return { id, text, place: data.places[place], remark: kind };
}

/**
 * Puts each remark below the first entry with its key.
 * @param {Entry[]} entries
 * @param {(entry: Entry) => string | number | undefined} key
 */
function withRemarks(entries, key) {
  const waiting = Map.groupBy(data.remarks.map(entryOfRemark), key);
  return entries.flatMap((entry) => {
    const own = key(entry);
    const remarks = own === "" || own === undefined ? [] : (waiting.get(own) ?? []);
    waiting.delete(own);
    return [entry, ...remarks.map((remark) => ({ ...remark, block: entry.block }))];
  });
}

/**
 * @param {Choice} chosen
 * @param {number} pass The pass that says what is in a block.
 */
function setChoice({ id, place }, pass) {
  choice = { id, place: isBlock(id) ? [] : place };
  chosenTraffic = new Set(data.traffic.filter(([, , moved]) => moved === id).map(([, at]) => instructions[at].id));
  const members = isBlock(id) ? entriesOf(linesOf(pass)).filter(({ block }) => block === id) : [];
  chosenRows = new Set(members.flatMap((entry) => entry.place.slice(0, 1)));
}

/**
 * How an entry relates to what is selected. A block's own code is related to it. A value is related to its stores and
 * reloads, and to other code of its source line.
 * @param {Choice} entry
 * @returns {"chosen" | "traffic" | "related" | ""}
 */
function relation({ id, place, block }) {
  if (!choice.id) return place.includes(choice.place[0]) ? "chosen" : "";
  if (id === choice.id) return "chosen";
  if (isBlock(choice.id)) return block === choice.id ? "related" : "";
  if (chosenTraffic.has(id)) return "traffic";
  return place.length > 0 && place[0] === choice.place[0] ? "related" : "";
}

/**
 * The index of the entry that best shows what is selected, or -1.
 * @param {Entry[]} entries
 * @param {(entry: Entry) => string} relate
 */
function bestMatch(entries, relate = relation) {
  const found = ["chosen", "traffic", "related"].map((wanted) => entries.findIndex((entry) => !entry.remark && relate(entry) === wanted));
  return found.find((index) => index >= 0) ?? -1;
}
