// The exact answer, always in sight beside the learner, and the gamma that shapes it.

import { Board, boardSize } from "../board/board.js";
import { darkMode, valueScale } from "../board/colours.js";
import { VIEWS } from "../board/views.js";
import { byId, fill, html, onResize, rem, set, setText, sizeOf, whenChanged } from "../dom.js";
import { number, plural } from "../format.js";
import { onSlide, setter, slide } from "../panels/fields.js";
import { state, watch } from "../store.js";

const LARGEST_CELL = 4.5; // rem

const narrow = matchMedia("(width < 1000px)"); // this card may be out of sight, so gamma leaves it
const board = new Board({ plain: true });
const missing = html("p", { class: "hint" }, "There is none for this map at this gamma.");

export function startExact() {
  fill(byId("exact-board"), html("div", { class: "boards" }, board.element, missing));
  const slider = byId("gamma");
  onSlide(slider, setter("gamma"));
  narrow.onchange = () =>
    byId(narrow.matches ? "legend" : "exact-board").after(byId("gamma-slider"));
  narrow.onchange();
  watch(({ frame }) => {
    const { gamma } = frame.learners[0].settings;
    slide(slider, gamma);
    setText(byId("gamma-text"), String(gamma));
    draw();
  });
  onResize(byId("exact-board"), () => state.frame && draw());
}

function draw() {
  const { frame } = state;
  const [learner] = frame.learners;
  const { exact } = learner;
  setText(byId("exact-title"), exact?.epsilon ? "The best ε-greedy policy" : "The exact answer");
  setText(byId("exact-value"), exact ? `start is worth ${number(exact.value)}` : "");
  missing.hidden = exact !== null;
  board.element.style.display = exact ? "" : "none";
  const [across, down] = sizeOf(byId("exact-board"));
  if (!exact || !down) return;

  const [width, height] = boardSize(frame.world);
  const fitting = Math.min(across / width, down / height, LARGEST_CELL * rem());
  const size = Math.max(2, Math.floor(fitting));
  const scale = valueScale(frame);
  const inputs = [frame.map, exact.epsilon, size, scale.legend, darkMode.matches];
  whenChanged(board.element, inputs, () =>
    board.draw(frame.world, size, VIEWS.exact.picture(learner), scale),
  );
  const route = exact.route.length
    ? `takes ${plural(exact.route.length - 1, "step")} to cell ${exact.route.at(-1)}`
    : "never reaches an exit";
  set(board.element, { "aria-label": `The best policy ${route}.` });
}
