// The table of all functions. Its address holds the order and the filter, so that coming back shows the same.

/** @typedef {{name: string, place: string, size: number | null, spills: number, milliseconds: number, link: string}} Row */
/** @typedef {Exclude<keyof Row, "link">} Key */

const ROWS_AT_ONCE = 500;
/** @type {Record<Key, string>} */
const HEADINGS = { name: "Function", place: "Source", size: "Bytes", spills: "Spills", milliseconds: "Compile time, ms" };

/** @type {{title: string, functions: Row[]}} */
const { title, functions } = JSON.parse(element("data").textContent ?? "");
const box = /** @type {HTMLInputElement} */ (element("search"));
const address = new URLSearchParams(location.hash.slice(1));
const keys = /** @type {Key[]} */ (Object.keys(HEADINGS));
let order = keys.find((key) => key === address.get("sort")) ?? "size";
let isReversed = address.has("reverse");
let limit = ROWS_AT_ONCE;

/** @param {Key} key */
function isText(key) {
  return key === "name" || key === "place";
}

/** Text starts from A, and numbers from the largest. */
function sorted() {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const found = functions.filter(({ name, place }) => `${name} ${place}`.toLowerCase().includes(box.value.toLowerCase()));
  found.sort((a, b) => (isText(order) ? collator.compare(String(a[order]), String(b[order])) : Number(b[order] ?? -1) - Number(a[order] ?? -1)));
  return isReversed ? found.reverse() : found;
}

/** @param {Row} row */
function tableRow({ name, place, size, spills, milliseconds, link }) {
  const numbers = [size === null ? "no code" : String(size), String(spills), milliseconds.toFixed(2)];
  const anchor = Object.assign(make("a", "", name), { href: link });
  return make("tr", "", make("td", "", anchor), make("td", "note", place), ...numbers.map((text) => make("td", "count", text)));
}

function draw() {
  const found = sorted();
  element("rows").replaceChildren(...found.slice(0, limit).map(tableRow));
  element("more").hidden = found.length <= limit;
  element("facts").textContent = `functions: ${found.length} · ${found.reduce((sum, { size }) => sum + (size ?? 0), 0)} bytes of code`;
  const direction = isText(order) === isReversed ? "descending" : "ascending";
  keys.forEach((key) => (element(`by-${key}`).ariaSort = key === order ? direction : "none"));
  history.replaceState(null, "", `#${new URLSearchParams({ sort: order, find: box.value, ...(isReversed && { reverse: "" }) })}`);
}

document.title = `${title} · Weir`;
element("name").append(title);
element("headings").append(...keys.map((key) => {
  const sort = button("link", HEADINGS[key], () => {
    [isReversed, order] = [key === order && !isReversed, key];
    draw();
  });
  return Object.assign(make("th", isText(key) ? "" : "count", sort), { id: `by-${key}` });
}));
box.value = address.get("find") ?? "";
box.addEventListener("input", draw);
box.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  box.value = "";
  draw();
});
element("more").addEventListener("click", () => {
  limit += ROWS_AT_ONCE;
  draw();
});
draw();
