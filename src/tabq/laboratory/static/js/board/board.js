// One grid: four triangles in each cell, with numbers, arrows, a route and the agent.

import { fill, rem, set, setText, svg, whenChanged } from "../dom.js";
import { fitted } from "../format.js";
import { drawGathered, gather } from "./gathering.js";
import * as shapes from "./shapes.js";

export const READABLE = 5.25; // rem: the smallest cell with room for its label, and for decimals
const NUMBERS_FROM = 3.6; // rem: the smallest with room for four numbers at all
const DISCS_FROM = 30; // pixels: the smallest cell whose arrows sit on a disc
const FAINT_INK = "var(--faint)";
const ROUTE_INK = "#2e1f00";
const UNTRIED_INK = "var(--soft)";

let boards = 0;

export class Board {
  constructor({ plain = false } = {}) {
    this.plain = plain; // only to look at: it has no numbers, and no triangle can be clicked
    this.dotsId = `dots-${boards++}`;
    this.element = svg("svg", { class: "board", role: "img" });
  }

  /** `picture` comes from a view, and `size` is a cell's side in pixels. */
  draw(world, size, picture, scale) {
    whenChanged(this.element, [world, size], () => this.build(world, size));
    const onRoute = new Set(picture.route);
    const discs = { discs: [], stones: [], mistakes: [] };
    const [inks, fills] = [new Map(), new Map()];
    for (const cell of this.cells) {
      const colours = world.moves.map((_, action) => this.paint(cell, action, picture, scale));
      if (this.plain) colours.forEach((colour, i) => gather(fills, colour.fill, cell.outlines[i]));
      const chosen = (flags) => world.moves.filter((_, action) => flags?.[cell.first + action]);
      cell.best = chosen(picture.arrows);
      const isKnown = colours.some(Boolean);
      let [disc, ink] = [null, colours.find(Boolean)?.ink];
      if (isKnown && chosen(picture.wrong).length) [disc, ink] = ["mistakes", "var(--card)"];
      else if (onRoute.has(cell.state)) [disc, ink] = ["stones", ROUTE_INK];
      else if (isKnown && size >= DISCS_FROM) [disc, ink] = ["discs", "var(--ink)"];
      discs[disc]?.push(
        (disc === "mistakes" ? shapes.diamond : shapes.disc)(cell.centre, this.radius),
      );
      const d = (cell.arrows[cell.best] ??= shapes.arrows(
        cell.centre,
        cell.best,
        this.arrowLength,
      ));
      gather(inks, isKnown ? ink : FAINT_INK, d);
    }
    for (const [name, paths] of Object.entries(discs)) set(this.discs[name], { d: paths.join("") });
    drawGathered(this.arrows, "color", inks);
    drawGathered(this.shades, "fill", fills);
    // A line would run through the numbers, so with them the route is only its stepping stones.
    const stops = this.numbered ? [] : picture.route.map((state) => shapes.centre(world, state));
    set(this.route, { d: routePath(stops) });
  }

  /** Put the agent in `state`, or with no state take it away. */
  place(state) {
    this.agent.style.display = state === undefined ? "none" : "";
    if (state === undefined) return;
    const [x, y] = shapes.centre(this.world, state);
    this.agent.style.transform = `translate(${x}px, ${y}px)`;
    const best = this.cells.find((cell) => cell.state === state)?.best ?? [];
    set(this.agent.lastChild, { d: shapes.arrows([0, 0], best, this.arrowLength) });
  }

  /** Outline some of a state's triangles, or with no `actions` its whole cell. */
  mark(name, states, actions) {
    const outline = (state) => {
      const centre = shapes.centre(this.world, state);
      const whole = !actions || actions.length === 4;
      if (whole) return shapes.tile(centre);
      return actions.map((a) => shapes.triangle(centre, this.world.moves[a], 47.5)).join("");
    };
    set(this.marks[name], { d: states.map(outline).join("") });
  }

  /** Label the cells that words on the page refer to, however small they are. */
  name(states) {
    const scale = (rem() / this.size) * 6;
    const tag = (state) => {
      const [x, y] = shapes.centre(this.world, state);
      const width = 7 * String(state).length + 6;
      // Over the cell's own label, if it has one.
      const [left, top] = [Math.max(1, 21 - (scale * width) / 2), Math.max(1, 9.5 - 7 * scale)];
      return svg(
        "g",
        { transform: `translate(${x - 50 + left} ${y - 50 + top}) scale(${scale})` },
        svg("rect", { width, height: 14, rx: 4 }),
        svg("text", { x: width / 2, y: 7 }, String(state)),
      );
    };
    whenChanged(this.names, states, () => fill(this.names, states.map(tag)));
  }

  /** On a zoomed board, scroll just far enough to show a cell and its neighbours. */
  scrollTo(state) {
    const holder = this.element.closest(".zoomed");
    if (!holder) return;
    const [board, view] = [this.element, holder].map((part) => part.getBoundingClientRect());
    const [x, y] = shapes.centre(this.world, state).map((at) => (at * this.size) / 100);
    const beyond = (at, length) => {
      const margin = Math.min(1.5 * this.size, length / 2);
      return at - Math.min(Math.max(at, margin), length - margin);
    };
    holder.scrollBy(
      beyond(board.left + x - view.left, holder.clientWidth),
      beyond(board.top + y - view.top, holder.clientHeight),
    );
  }

  /** A pale edge keeps the update's outlines clear on any colour. */
  outlineMarks() {
    const { halo, pair, next } = this.marks;
    set(halo, { d: pair.getAttribute("d") + next.getAttribute("d") });
  }

  /** The cell at a point of the window, if any. */
  stateAt(clientX, clientY) {
    const { left, top } = this.element.getBoundingClientRect();
    const [column, row] = [clientX - left, clientY - top].map((at) => Math.floor(at / this.size));
    const { rows } = this.world;
    return rows[row]?.[column] === undefined ? undefined : row * rows[0].length + column;
  }

  paint(cell, action, picture, scale) {
    const pair = cell.first + action;
    const value = picture.values[pair];
    const colour = value === undefined ? null : scale.colour(value);
    if (this.plain) return colour;
    set(cell.triangles[action], { fill: colour?.fill ?? `url(#${this.dotsId})` });
    if (cell.numbers) {
      const shown = value === undefined ? picture.faint?.[pair] : value;
      setText(cell.numbers[action], shown === undefined ? "" : fitted(shown, this.room));
      set(cell.numbers[action], { fill: colour?.ink ?? UNTRIED_INK });
    }
    if (cell.label && this.world.moves[action] === "up") {
      set(cell.label, { fill: colour?.ink ?? UNTRIED_INK });
    }
    return colour;
  }

  build(world, size) {
    const numbered = !this.plain && size >= NUMBERS_FROM * rem();
    Object.assign(this, { world, size, numbered });
    const fontSize = Math.max(10, (60 * rem()) / size);
    this.room = Math.floor(33 / (0.52 * fontSize));
    this.radius = numbered ? 12 : size < DISCS_FROM ? 32 : 22;
    this.arrowLength = 0.74 * this.radius;
    const strokeWidth = Math.max(numbered ? 1.4 : 2.6, 100 / size);

    this.cells = [...world.rows.join("")].flatMap((letter, state) =>
      "S.".includes(letter) ? [this.cell(state, numbered)] : [],
    );
    this.discs = paths(["discs", "stones", "mistakes"], "");
    this.route = svg("path", { class: "route", "stroke-width": Math.max(9, 280 / size) });
    this.marks = paths(["halo", "reward", "next", "pair", "chosen", "stroke", "cursor"], "mark");
    this.arrows = svg("g", { class: "arrows", "stroke-width": strokeWidth });
    this.shades = svg("g");
    this.names = svg("g", { class: "names" });
    this.agent = svg(
      "g",
      { class: "agent", style: { display: "none" } },
      svg("circle", { r: this.radius + 1 }),
      svg("path"),
    );

    const [width, height] = boardSize(world).map((cells) => 100 * cells);
    set(this.element, {
      viewBox: `0 0 ${width} ${height}`,
      width: (width * size) / 100,
      height: (height * size) / 100,
    });
    const each = (part) => this.cells.map((cell) => cell[part]);
    fill(
      this.element,
      shapes.dots(this.dotsId, size),
      svg("g", { class: "triangles" }, each("ground"), each("triangles"), this.shades),
      svg(
        "g",
        { class: "layer", "aria-hidden": true },
        shapes.scenery(world, size),
        this.route,
        Object.values(this.marks),
        shapes.labels(world, size),
        svg("g", { class: "numbers", "font-size": fontSize }, each("numbers")),
        svg("g", { "font-size": (55 * rem()) / size, opacity: 0.6 }, each("label")),
        Object.values(this.discs),
        this.arrows,
        svg("g", { "stroke-width": strokeWidth }, this.agent),
        this.names,
      ),
    );
  }

  cell(state, numbered) {
    const { moves } = this.world;
    const centre = shapes.centre(this.world, state);
    const [x, y] = centre;
    const first = state * moves.length;
    const outlines = moves.map((move) => shapes.triangle(centre, move));
    const number = (move, action) => {
      const [dx, dy] = shapes.HEADINGS[move];
      return svg("text", { x: x + 30.3 * dx, y: y + 32 * dy, "data-pair": first + action });
    };
    return {
      state,
      first,
      centre,
      ground: moves.length < 4 && svg("path", { d: shapes.tile(centre), fill: "var(--sunken)" }),
      outlines,
      triangles:
        !this.plain && outlines.map((d, action) => svg("path", { d, "data-pair": first + action })),
      numbers: numbered && moves.map(number),
      label:
        numbered &&
        this.size >= READABLE * rem() &&
        svg("text", { x: x - 29, y: y - 40.5, fill: UNTRIED_INK }, String(state)),
      arrows: {}, // the outline for each set of moves that it has shown
    };
  }
}

const paths = (names, look) =>
  Object.fromEntries(names.map((name) => [name, svg("path", { class: `${look} ${name}` })]));

/** Width and height in cells. */
export const boardSize = ({ rows, wind }) => [
  rows[0].length,
  rows.length + (wind.length ? shapes.WIND_ROOM / 100 : 0),
];

/** A line from cell to cell, which stops short of the label on the last. */
function routePath(stops) {
  if (stops.length < 2) return "";
  const [[x0, y0], [x1, y1]] = stops.slice(-2);
  const short = 44 / Math.max(Math.abs(x1 - x0), Math.abs(y1 - y0));
  return `M${[...stops.slice(0, -1), [x1 - (x1 - x0) * short, y1 - (y1 - y0) * short]].join("L")}`;
}
