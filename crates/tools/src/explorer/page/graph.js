// The control-flow graph of one pass, drawn in layers. Of a large graph, only the blocks near the selection are drawn.

const MAX_NODES = 60;
const MAX_FAN_OUT = 8;
const [NODE_HEIGHT, LAYER_HEIGHT, NODE_GAP, CHARACTER_WIDTH] = [20, 44, 10, 6.7];

/** @typedef {{id: string, entries: Entry[], successors: Block[], predecessors: Block[], order: number}} Block */
/** @typedef {{block?: Block, layer: number, x: number, width: number, above: Spot[], below: Spot[]}} Spot A block, or a bend of an edge. */
/** @typedef {{spots: Spot[], kind: string}} Route Its spots are from top to bottom. */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(string | Node)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
  made.append(...children);
  return made;
}

/**
 * The blocks of a pass, in reverse postorder, so that only loops lead backwards.
 * @param {number} pass
 */
function blocksOf(pass) {
  /** @type {Block[]} */
  const blocks = [];
  for (const entry of entriesOf(linesOf(pass))) {
    if (isBlock(entry.id)) blocks.push({ id: entry.id, entries: [], successors: [], predecessors: [], order: 0 });
    blocks[blocks.length - 1].entries.push(entry);
  }
  const byId = new Map(blocks.map((block) => [block.id, block]));
  for (const block of blocks) {
    const targets = / -> ([b\d ]+)$/.exec(block.entries[block.entries.length - 1].text)?.[1].split(" ");
    block.successors = [...new Set(targets)].flatMap((id) => byId.get(id) ?? []);
    block.successors.forEach((successor) => successor.predecessors.push(block));
  }
  const [seen, path] = [new Set([blocks[0]]), [blocks[0]]];
  for (let order = blocks.length; path.length > 0; ) {
    const block = path[path.length - 1];
    const next = block.successors.findLast((successor) => !seen.has(successor));
    if (next) {
      seen.add(next);
      path.push(next);
    } else {
      block.order = order--;
      path.pop();
    }
  }
  return [...seen].sort((a, b) => a.order - b.order);
}

/** @param {Block} centre */
function blocksAround(centre) {
  const found = new Set([centre]);
  for (const { successors, predecessors } of found) {
    // A dispatch loop's hub would fill the picture with unrelated cases.
    const neighbours = [successors, predecessors].flatMap((blocks) => (blocks.length > MAX_FAN_OUT ? [] : blocks));
    neighbours.forEach((block) => found.size < MAX_NODES / 2 && found.add(block));
  }
  [centre.successors, centre.predecessors].forEach((blocks) => blocks.slice(0, MAX_FAN_OUT).forEach((block) => found.add(block)));
  return [...found].sort((a, b) => a.order - b.order);
}

/** @param {Block} block */
function caption(block) {
  const row = block.entries.find((entry) => entry.place.length > 0)?.place.at(-1);
  return row === undefined ? "" : ` :${data.rows[row][0]}`;
}

/**
 * Puts each block below those that lead to it, and gives an edge a bend in each layer that it crosses.
 * @param {Block[]} blocks
 */
function layOut(blocks) {
  /** @type {Spot[][]} */
  const layers = [];
  /** @type {(layer: number, block?: Block) => Spot} */
  const addSpot = (layer, block) => {
    const width = block ? (block.id + caption(block)).length * CHARACTER_WIDTH + 16 : 0;
    const spot = { block, layer, x: 0, width, above: [], below: [] };
    (layers[layer] ??= []).push(spot);
    return spot;
  };
  /** @type {Map<Block, Spot>} */
  const spots = new Map();
  for (const block of blocks) {
    const neighbours = [...block.predecessors, ...block.successors];
    spots.set(block, addSpot(Math.max(-1, ...neighbours.map((other) => spots.get(other)?.layer ?? -1)) + 1, block));
  }
  /** @type {Route[]} */
  const routes = [];
  for (const [block, from] of spots) {
    block.successors.forEach((successor, index) => {
      const to = spots.get(successor);
      if (!to) return;
      const isBack = to.layer <= from.layer;
      const [top, bottom] = isBack ? [to, from] : [from, to];
      const chain = [top];
      for (let layer = top.layer + 1; layer <= bottom.layer; layer++) {
        const [last, next] = [chain[chain.length - 1], layer === bottom.layer ? bottom : addSpot(layer)];
        last.below.push(next);
        next.above.push(last);
        chain.push(next);
      }
      const isTaken = index === 0 && block.successors.length === 2 && block.entries[block.entries.length - 1].isConditional;
      routes.push({ spots: chain, kind: isBack ? "back" : isTaken ? "taken" : "" });
    });
  }
  for (let sweep = 0; sweep < 9; sweep++) {
    const isDownward = sweep % 2 === 0;
    (isDownward ? layers : layers.toReversed()).forEach((layer) => settle(layer, isDownward ? "above" : "below"));
  }
  return { layers, routes };
}

/**
 * Moves a layer's spots towards their neighbours on one side, and then apart.
 * @param {Spot[]} layer
 * @param {"above" | "below"} side
 */
function settle(layer, side) {
  /** @param {Spot[]} spots */
  const middle = (spots) => spots.reduce((sum, spot) => sum + spot.x, 0) / spots.length;
  layer.forEach((spot) => (spot.x = spot[side].length > 0 ? middle(spot[side]) : spot.x));
  layer.sort((a, b) => a.x - b.x);
  const wanted = middle(layer);
  layer.slice(1).forEach((spot, index) => {
    spot.x = Math.max(spot.x, layer[index].x + (layer[index].width + spot.width) / 2 + NODE_GAP);
  });
  const drift = middle(layer) - wanted;
  layer.forEach((spot) => (spot.x -= drift));
}

/** @param {Route} route */
function pathOf({ spots, kind }) {
  const [half, top] = [NODE_HEIGHT / 2, spots[0]];
  if (spots.length === 1) return `M${top.x + top.width / 2},${top.layer * LAYER_HEIGHT + 5} c22,10 22,-20 0,-10`;
  const points = spots.flatMap(({ x, layer, width }, index) => {
    // An edge meets a block on the side towards which it leaves.
    const towards = spots[index === 0 ? 1 : index - 1].x - x + (kind === "back" ? 40 : 0);
    const at = x + Math.max(-width / 3, Math.min(width / 3, towards / 4));
    return [[at, layer * LAYER_HEIGHT - half], [at, layer * LAYER_HEIGHT + half]];
  }).slice(1, -1);
  if (kind === "back") points.reverse();
  return points.map(([x, y], index) => {
    if (index === 0) return `M${x},${y}`;
    const [lastX, lastY] = points[index - 1];
    return `C${lastX},${(y + lastY) / 2} ${x},${(y + lastY) / 2} ${x},${y}`;
  }).join(" ");
}

class Graph {
  constructor() {
    this.section = element("graph");
    this.scroller = /** @type {HTMLElement} */ (this.section.querySelector(".scroller"));
    this.pass = -1;
    /** @type {Block[]} */
    this.blocks = [];
  }

  /** @param {number} pass */
  showPass(pass) {
    if (pass !== this.pass) [this.pass, this.blocks] = [pass, blocksOf(pass)];
  }

  reveal() {
    /** @param {string} wanted */
    const having = (wanted) => this.blocks.filter((block) => block.entries.some((entry) => relation(entry) === wanted));
    const chosen = having("chosen");
    const centre = chosen[0] ?? having("related")[0] ?? this.blocks[0];
    const shown = this.blocks.length > MAX_NODES ? blocksAround(centre) : this.blocks;
    const part = shown.length < this.blocks.length ? `, ${shown.length} of ${this.blocks.length} blocks` : "";
    this.section.querySelector("small")?.replaceChildren(`at ${passes[this.pass].name}${part}`);

    const { layers, routes } = layOut(shown);
    const spots = layers.flat();
    const left = Math.min(...spots.map((spot) => spot.x - spot.width / 2)) - 12;
    const width = Math.max(...spots.map((spot) => spot.x + spot.width / 2)) + 24 - left;
    const height = layers.length * LAYER_HEIGHT;
    const hadFocus = this.scroller.contains(document.activeElement);
    const arrow = { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 5, markerHeight: 5, orient: "auto" };
    this.scroller.replaceChildren(shape(
      "svg",
      { width, height, viewBox: `${left} ${-LAYER_HEIGHT / 2} ${width} ${height}` },
      shape("marker", arrow, shape("path", { d: "M0,0 L6,3 L0,6 z" })),
      ...routes.map((route) => shape("path", { class: `edge ${route.kind}`, d: pathOf(route), "marker-end": "url(#arrow)" })),
      ...spots.flatMap((spot) => (spot.block ? [this.node(spot, spot.block, shown, chosen)] : [])),
    ));
    if (hadFocus) /** @type {SVGElement} */ (this.scroller.querySelector(`[data-id="${centre.id}"]`)).focus();
    const { x, layer } = spots.find((spot) => spot.block === centre) ?? spots[0];
    const { clientWidth, clientHeight } = this.scroller;
    this.scroller.scrollTo(x - left - clientWidth / 2, (layer + 0.5) * LAYER_HEIGHT - clientHeight / 2);
  }

  /**
   * @param {Spot} spot
   * @param {Block} block
   * @param {Block[]} shown
   * @param {Block[]} chosen
   */
  node({ x, layer, width }, block, shown, chosen) {
    const isCut = [...block.successors, ...block.predecessors].some((other) => !shown.includes(other));
    const classes = `node ${chosen.includes(block) ? "chosen" : ""} ${isCut ? "cut" : ""}`;
    const node = shape(
      "g",
      { class: classes, "data-id": block.id, tabindex: 0, role: "button", transform: `translate(${x},${layer * LAYER_HEIGHT})` },
      shape("title", {}, block.entries.slice(0, 30).map((entry) => entry.text).join("\n")),
      shape("rect", { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 5 }),
      shape("text", { y: 4 }, block.id, shape("tspan", {}, caption(block))),
    );
    node.addEventListener("click", () => choose({ id: block.id, place: [] }));
    node.addEventListener("keydown", ({ key }) => key === "Enter" && choose({ id: block.id, place: [] }));
    return node;
  }
}
