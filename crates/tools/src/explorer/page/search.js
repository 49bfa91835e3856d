// The search box. It looks in the open columns first, and then opens the pass that has a match.

/** What the last search looked for, and how many matches it has shown. */
let [lastWanted, matchesShown] = ["", 0];

/**
 * @param {string} wanted
 * @returns {{found: Choice, closed?: Listing}[]}
 */
function matches(wanted) {
  const isName = data.lines.some(([id]) => id === wanted);
  /** @param {Entry} entry */
  const holds = ({ id, place, text, variables }) => (isName ? id === wanted : (id || place.length > 0) && `${text} ${variables ?? ""}`.includes(wanted));
  /** @type {Map<string | number, {found: Choice, closed?: Listing}>} */
  const all = new Map();
  for (const found of columns.flatMap((column) => (column.section.hidden ? [] : column.entries)).filter(holds)) {
    all.set(found.id || found.place[0], { found });
  }
  entriesOf(data.lines).forEach((found, line) => {
    if (!holds(found) || all.has(found.id)) return;
    const pass = passes.findIndex(({ runs }) => runs.some(([first, length]) => first <= line && line < first + length));
    all.set(found.id, { found, closed: passColumns[pass] });
  });
  return [...all.values()];
}

/**
 * Selects the next match.
 * @param {string} wanted
 */
function find(wanted) {
  if (wanted !== lastWanted) [lastWanted, matchesShown] = [wanted, 0];
  const all = matches(wanted);
  const match = all[matchesShown++ % all.length];
  element("search").ariaInvalid = String(!match);
  if (match?.closed) bringForward(match.closed);
  if (match) choose(match.found);
}

function clearSearch() {
  const box = /** @type {HTMLInputElement} */ (element("search"));
  [box.value, box.ariaInvalid, lastWanted] = ["", "false", ""];
  box.blur();
}
