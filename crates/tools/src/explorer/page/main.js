// Puts the views on the page, and keeps them on one selection.

let showsChanges = true;
const source = new Listing("source", "source", () =>
  data.rows.map(([number, text], row) => ({ id: "", text, place: number ? [row] : [], gutter: number ? String(number) : "" })),
);
const passColumns = passes.map(({ name }, pass) =>
  new Listing(name, "ssa", () => (showsChanges ? changesOf(pass) : linesOf(pass).map(entryOf))),
);
const assembly = new Listing("assembly", "assembly", () =>
  data.assembly.map(([offset, line]) => ({ ...entryOf(line), gutter: offset?.toString(16) ?? "" })),
);
const columns = [...(data.rows.length > 0 ? [source] : []), ...passColumns, assembly];
const [graph, ranges] = [new Graph(), new Ranges()];
const chips = new Map(columns.map((column) => [column, make("button", "", column.name)]));

/**
 * Selects something everywhere. The view that it was chosen in stays where it is.
 * @param {Choice} chosen
 * @param {Listing | Ranges} [origin]
 */
function choose({ id, place }, origin) {
  choice = { id, place };
  const pass = passColumns.findIndex((column) => column === origin);
  if (pass >= 0) graph.showPass(pass);
  origin?.draw();
  [...columns, graph, ranges].filter((view) => view !== origin && !view.section.hidden).forEach((view) => view.reveal());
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
  column.section.scrollIntoView({ inline: "nearest" });
  if (passColumns.includes(column)) graph.showPass(passColumns.indexOf(column));
  graph.reveal();
}

/** @param {Listing} column */
function putAway(column) {
  setShown(column, false);
  const remaining = passColumns.findLastIndex((other) => !other.section.hidden);
  if (column === passColumns[graph.pass] && remaining >= 0) graph.showPass(remaining);
  graph.reveal();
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
 * Selects the next entry of the shown columns that is or holds `wanted`.
 * @param {string} wanted
 */
function find(wanted) {
  const entries = columns.flatMap((column) => (column.section.hidden ? [] : column.entries));
  const named = entries.find(({ id }) => id === wanted);
  const holding = entries.filter(({ id, place, text, variables }) => (id || place.length > 0) && `${text} ${variables ?? ""}`.includes(wanted));
  const found = named ?? holding[(holding.indexOf(lastFound) + 1) % holding.length];
  element("search").setAttribute("aria-invalid", String(!found));
  if (found) choose((lastFound = found));
}

/** @type {Entry} */
let lastFound = { id: "", text: "", place: [] };

/**
 * @param {HTMLElement} button
 * @param {(isOn: boolean) => void} apply
 */
function onToggle(button, apply) {
  button.addEventListener("click", () => {
    const isOn = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", String(isOn));
    apply(isOn);
  });
}

function connectControls() {
  chips.forEach((chip, column) => onToggle(chip, (isOn) => (isOn ? bringForward(column) : putAway(column))));
  onToggle(element("all-passes"), (isOn) => passColumns.forEach((column, pass) => setShown(column, isOn || pass === graph.pass)));
  onToggle(element("toggle-changes"), (isOn) => {
    showsChanges = isOn;
    passColumns.forEach((column) => column.reset());
  });
  for (const view of [graph, ranges]) {
    onToggle(element(`toggle-${view.section.id}`), (isOn) => {
      view.section.hidden = !isOn;
      view.reveal();
    });
  }
  element("toggle-theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  });
  addEventListener("keydown", ({ key, target }) => {
    if (target instanceof HTMLInputElement) {
      if (key === "Enter" && target.value) find(target.value);
    } else if (key === "[" || key === "]") stepPass(key === "[" ? -1 : 1);
    else if (key === "Escape") choose({ id: "", place: [] });
  });
}

function start() {
  document.title = `${data.name} · Weir`;
  element("name").append(data.name);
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

  const optimized = passes.findLastIndex((pass) => !pass.lowers);
  columns.filter((column) => !passColumns.includes(column)).forEach((column) => setShown(column, true));
  bringForward(passColumns[Math.max(0, optimized)]);
}

start();
