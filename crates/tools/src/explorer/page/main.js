// Puts the views on the page, and keeps them on one selection.

let [showsChanges, showsRemarks] = [true, true];
/** @type {typeof withRemarks} */
const annotated = (entries, key) => (showsRemarks ? withRemarks(entries, key) : entries);
const source = new Listing("source", "source", () => {
  const rows = data.rows.map(([number, text], row) => ({ id: "", text, place: number ? [row] : [], gutter: number ? String(number) : "" }));
  return annotated(rows, ({ place }) => place[0]);
});
const passColumns = passes.map(({ name }, pass) =>
  new Listing(name, "ssa", () => annotated(showsChanges ? changesOf(pass) : entriesOf(linesOf(pass)), ({ id }) => id)),
);
const assembly = new Listing("assembly", "assembly", () =>
  entriesOf(data.assembly.map(([, line]) => line)).map((entry, index) => ({ ...entry, gutter: data.assembly[index][0]?.toString(16) ?? "" })),
);
const columns = [...(data.rows.length > 0 ? [source] : []), ...passColumns, assembly];
const [graph, ranges, details] = [new Graph(), new Ranges(), new Details()];
const chips = new Map(columns.map((column) => [column, make("button", "", column.name)]));

/**
 * Selects something everywhere. The view that it was chosen in stays where it is.
 * @param {Choice} chosen
 * @param {Listing | Ranges} [origin]
 */
function choose(chosen, origin) {
  const pass = passColumns.findIndex((column) => column === origin);
  if (pass >= 0) graph.showPass(pass);
  setChoice(chosen, origin === assembly || origin === ranges ? passes.length - 1 : graph.pass);
  origin?.draw();
  [...columns, graph, ranges, details].filter((view) => view !== origin && !view.section.hidden).forEach((view) => view.reveal());
  writeAddress();
}

/**
 * @param {Listing} column
 * @param {boolean} isShown
 */
function setShown(column, isShown) {
  chips.get(column)?.setAttribute("aria-pressed", String(isShown));
  if (isShown) column.show();
  else column.section.hidden = true;
}

/** @param {Listing} column */
function bringForward(column) {
  setShown(column, true);
  column.section.scrollIntoView({ inline: "nearest", block: "nearest" });
  if (passColumns.includes(column)) graph.showPass(passColumns.indexOf(column));
  graph.reveal();
  writeAddress();
}

/** @param {Listing} column */
function putAway(column) {
  setShown(column, false);
  const remaining = passColumns.findLastIndex((other) => !other.section.hidden);
  if (column === passColumns[graph.pass] && remaining >= 0) graph.showPass(remaining);
  graph.reveal();
  writeAddress();
}

/**
 * Replaces the pass in the graph by its neighbour.
 * @param {number} direction
 */
function stepPass(direction) {
  const next = passColumns[graph.pass + direction];
  if (!next) return;
  setShown(passColumns[graph.pass], false);
  bringForward(next);
}

/**
 * @param {HTMLElement} toggle
 * @param {(isOn: boolean) => void} apply
 */
function onToggle(toggle, apply) {
  toggle.addEventListener("click", () => {
    const isOn = toggle.getAttribute("aria-pressed") !== "true";
    toggle.setAttribute("aria-pressed", String(isOn));
    apply(isOn);
  });
}

function connectControls() {
  chips.forEach((chip, column) => onToggle(chip, (isOn) => (isOn ? bringForward(column) : putAway(column))));
  onToggle(element("all-passes"), (isOn) => {
    passColumns.forEach((column, pass) => setShown(column, isOn || pass === graph.pass));
    writeAddress();
  });
  onToggle(element("toggle-changes"), (isOn) => {
    showsChanges = isOn;
    passColumns.forEach((column) => column.reset());
  });
  onToggle(element("toggle-remarks"), (isOn) => {
    showsRemarks = isOn;
    columns.forEach((column) => column.reset());
  });
  for (const view of [graph, ranges, details]) {
    onToggle(element(`toggle-${view.section.id}`), (isOn) => {
      view.section.hidden = !isOn;
      view.reveal();
    });
  }
  addEventListener("hashchange", readAddress);
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Escape") {
      clearSearch();
      choose(NOTHING);
    } else if (target instanceof HTMLInputElement) {
      if (key === "Enter" && target.value) find(target.value);
    } else if (key === "[" || key === "]") stepPass(key === "[" ? -1 : 1);
    else if (key === "/") {
      event.preventDefault();
      element("search").focus();
    }
  });
}

function start() {
  document.title = `${data.name} · Weir`;
  Object.assign(element("name"), { textContent: data.name, title: `${data.name}\n${data.symbol}` });
  Object.assign(element("overview"), { href: data.overview ?? "", hidden: !data.overview });
  const advice = data.rows.length > 0 ? "" : " · no source: the input has no debug information";
  element("facts").append(`${data.target} · ${data.size} bytes of code${advice}`);
  element("columns").append(...columns.map((column) => column.section));
  chips.forEach((chip, column) => {
    chip.id = `chip-${column.name}`;
    chip.setAttribute("aria-pressed", "false");
  });
  const all = Object.assign(make("button", "", "all passes"), { id: "all-passes", title: "The keys [ and ] step through them" });
  const idle = data.passes.filter((pass) => pass.runs.length === 0).map((pass) => pass.name);
  element("facts").append(Object.assign(make("span", "", ` · ${idle.length} passes changed nothing`), { title: idle.join(", ") }));
  element("chips").append(...chips.values(), all);
  connectControls();
  readAddress();
}

start();
