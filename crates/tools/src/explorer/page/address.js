// The page's address holds the selection and the open columns, so that a link or a reload shows the same.

function writeAddress() {
  const state = new URLSearchParams();
  if (choice.id) state.set("id", choice.id);
  else if (choice.place.length > 0) state.set("row", String(choice.place[0]));
  state.set("open", columns.filter((column) => !column.section.hidden).map((column) => column.name).join(" "));
  state.set("graph", passes[graph.pass].name);
  history.replaceState(null, "", `#${state}`);
}

/** An address from an earlier build of the page may name what no longer exists. That is left out. */
function readAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  const optimized = passes[Math.max(0, passes.findLastIndex((pass) => !pass.lowers))].name;
  const drawn = [state.get("graph"), optimized].map((name) => passes.findIndex((pass) => pass.name === name)).find((pass) => pass >= 0);
  const open = state.get("open")?.split(" ") ?? ["source", optimized, "assembly"];
  columns.forEach((column) => setShown(column, open.includes(column.name)));
  graph.showPass(drawn ?? 0);
  const [id, row] = [state.get("id"), Number(state.get("row") ?? NaN)];
  choose(id ? choiceOf(id) : data.rows[row] ? { id: "", place: [row] } : NOTHING);
}
