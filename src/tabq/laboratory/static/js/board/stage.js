// The middle of the page: the choice of view, one board or two, and the legend.

import { byId, fill, html, onResize, rem, set, setText, sizeOf, whenChanged } from "../dom.js";
import { send } from "../engine.js";
import { plural } from "../format.js";
import { change, state, watch } from "../store.js";
import { STOPS } from "../tour/stops.js";
import { Board, boardSize, READABLE } from "./board.js";
import { darkMode } from "./colours.js";
import { listenForPainting } from "./painting.js";
import { drawTables } from "./table.js";
import { spokenOf } from "./verdict.js";
import { aimOf, VIEWS } from "./views.js";

const LARGEST_CELL = 12; // rem
const CAPTION = { stacked: 1.6, inRow: 2.5 }; // rem: one line, or two
const WIDE = 1.9; // a map this many times as wide as it is tall needs the whole page's width

const figures = [0, 1].map((index) => {
  const [board, caption] = [new Board(), html("figcaption")];
  const element = html("figure", { "data-learner": index }, caption, board.element);
  return { board, caption, index, element };
});
const holder = html("div", { class: "boards" }, ...figures.map(({ element }) => element));

export function startStage() {
  fill(byId("boards"), holder);
  const buttons = Object.entries(VIEWS).map(([view, { title }]) =>
    html("button", { value: view, onclick: () => change({ view }) }, title),
  );
  fill(byId("views"), buttons);
  byId("versus").onclick = () => {
    const { rival, learners } = state.frame;
    const algorithm = learners[0].settings.algorithm === "sarsa" ? "q-learning" : "sarsa";
    send({ do: "rival", settings: rival ? null : { algorithm } });
  };
  byId("zoom").onclick = () => change({ zoomed: !state.zoomed });
  for (const { board, index } of figures) {
    listenForPainting(board);
    board.element.addEventListener("click", (event) => choose(index, event));
  }
  byId("table").onclick = (event) => choose(event.target.closest("table")?.dataset.learner, event);

  watch(({ view, frame }) => {
    for (const button of buttons) set(button, { "aria-pressed": button.value === view });
    set(byId("versus"), { "aria-pressed": frame.rival !== null });
    byId("versus").disabled = state.own !== null; // the tour's words are about its own learners
    draw();
  });
  onResize(byId("boards"), () => state.frame && draw());
  darkMode.onchange = () => change();
}

function choose(learner, { target }) {
  if (state.panel === "editor" || target.dataset.pair === undefined) return;
  const [pair, actions] = [Number(target.dataset.pair), state.frame.world.moves.length];
  change({
    chosen: { learner: Number(learner), state: Math.floor(pair / actions), action: pair % actions },
  });
}

function draw() {
  const { frame } = state;
  const view = VIEWS[state.view];
  const scale = view.scale(frame);
  const notice = frame.learners.find((learner) => learner.notice)?.notice;
  byId("notice").hidden = !notice;
  setText(byId("notice"), notice ?? "");
  const [width, height] = boardSize(frame.world);
  const isWide = width / (height * frame.learners.length) >= WIDE;
  document.querySelector("main").classList.toggle("wide", isWide);
  const scores = frame.learners.map(
    ({ name, exact }) => exact && [name, exact.epsilon, exact.cells_right, exact.cells],
  );
  const marks = [frame.changes, frame.by_hand].map((steps) => steps.length > 0);
  const inLegend = [state.view, scale.legend, frame.rival, scores, marks];
  whenChanged(byId("legend"), inLegend, () => drawLegend(view, scale.legend));

  const asTable = state.view === "table";
  byId("table").hidden = !asTable;
  byId("boards").hidden = asTable;
  if (asTable) byId("zoom").hidden = true;
  if (asTable) drawTables(byId("table"), frame, scale);
  else drawBoards(view, scale);
}

function drawBoards(view, scale) {
  const { frame } = state;
  const size = arrange(frame);
  for (const { board, caption, element, index } of figures) {
    const learner = frame.learners[index];
    element.hidden = !learner;
    if (!learner || !size) continue;
    caption.hidden = !frame.rival;
    fill(
      caption,
      html("span", { class: ["first", "second"][index] }, learner.name),
      html("small", {}, summary(learner)),
    );
    board.draw(frame.world, size, view.picture(learner), scale);
    const isLive = view.withAgent;
    const hurried = state.playing && state.hurried;
    board.place(isLive ? learner.state : undefined);
    markUpdate(board, isLive && !hurried ? learner.update : null);
    const chosen = state.chosen?.learner === index ? state.chosen : null;
    board.mark("chosen", chosen ? [chosen.state] : [], [chosen?.action]);
    const isSpokenOf = index === spokenOf(state);
    const blamed = (isSpokenOf && !state.playing && learner.verdict?.pair?.slice(0, 1)) || [];
    board.name(state.own ? (STOPS[state.stop].cells ?? []) : blamed);
    if (isLive && !hurried && isSpokenOf && state.panel !== "editor") {
      whenChanged(element, [learner.state, size], () => board.scrollTo(learner.state));
    }
    board.element.classList.toggle("hurried", hurried);
    set(board.element, { "aria-label": description(frame, learner, view) });
  }
}

/** Put two boards in a row or in a column, whichever gives larger cells. Returns a cell's size. */
function arrange({ world, learners }) {
  const [width, height] = boardSize(world);
  const boards = learners.length;
  const [line, lines] = [CAPTION.stacked, CAPTION.inRow].map((tall) => (boards - 1) * tall * rem());
  const space = byId("boards");
  space.style.setProperty("--tallness", (boards * height) / Math.max(width, 2));
  space.style.setProperty("--captions", `${boards * line}px`);
  const [across, down] = sizeOf(space);
  const inRow = Math.min((across / boards - line / 2) / width, (down - lines) / height);
  const inColumn = Math.min(across / width, (down / boards - line) / height);
  holder.classList.toggle("stacked", inColumn > inRow);
  const fitting = Math.max(
    0,
    Math.floor(Math.min(Math.max(inRow, inColumn), LARGEST_CELL * rem())),
  );

  const readable = Math.ceil(READABLE * rem());
  const zoomed = state.zoomed && fitting < readable;
  byId("zoom").hidden = !(fitting > 0 && fitting < readable);
  set(byId("zoom"), { "aria-pressed": zoomed });
  holder.classList.toggle("zoomed", zoomed);
  return zoomed ? readable : fitting;
}

function markUpdate(board, update) {
  const learned = update?.learned;
  board.mark("pair", learned ? [learned.state] : [], [learned?.action]);
  board.mark("reward", update ? [update.next_state] : []);
  const sources = update?.terminated ? undefined : learned?.next_actions;
  board.mark("next", learned ? [update.next_state] : [], sources);
  board.outlineMarks();
}

function summary(learner) {
  const { exact, route, verdict } = learner;
  if (!exact && !VIEWS[state.view].withAgent) return "no exact answer";
  if (state.view === "exact") return aimOf(learner);
  if (state.view === "error") return `${wrongCells(exact)} not optimal`;
  const way = route.length > 1 ? `route of ${plural(route.length - 1, "step")}` : "no route yet";
  return verdict?.cause === "optimal" ? `${way} ✓` : way;
}

const wrongCells = ({ cells, cells_right }) => `${cells - cells_right} of ${plural(cells, "cell")}`;

function description({ world }, learner, view) {
  const map = `${view.title} view of a grid ${world.rows[0].length} wide, ${world.rows.length} high.`;
  if (state.panel === "editor") return `${map} Arrow keys choose a cell, and Enter paints it.`;
  return `${map} The agent is in cell ${learner.state}. The Table view lists every value.`;
}

function drawLegend(view, { stops, low, high, below }) {
  const entry = (look, ...words) => html("span", {}, html("i", look), ...words);
  const ramp = { class: "ramp", style: { background: `linear-gradient(90deg, ${stops})` } };
  const { learners, rival } = state.frame;
  const [{ exact }] = learners;
  const score = exact && !rival ? `: ${wrongCells(exact)}` : "";
  fill(
    byId("legend"),
    html("span", {}, html("b", {}, view.quantity), low, html("i", ramp), high),
    below && entry({ style: { background: below.fill } }, "far lower"),
    view.dotted && entry({ class: "untried" }, view.dotted),
    state.view === "error" && entry({ class: "mistake" }, `not optimal${score}`),
    view.withAgent && entry({ class: "agent" }, "agent"),
    view.route && entry({ class: "route" }, view.route),
    state.frame.changes.length > 0 && entry({ class: "change" }, "change"),
    state.frame.by_hand.length > 0 && entry({ class: "by-hand" }, "by hand"),
    ["exact", "error"].includes(state.view) &&
      learners
        .filter((learner) => learner.exact?.epsilon)
        .map((learner) =>
          html("span", {}, `${rival ? `${learner.name}: ` : ""}for ${aimOf(learner)}`),
        ),
  );
}
