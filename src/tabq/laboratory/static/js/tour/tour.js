// The tour panel: each stop sets up a scene, asks for a prediction, and lets the engine answer.

import { byId, fill, html, set, whenChanged } from "../dom.js";
import { interrupt, send } from "../engine.js";
import { closePanel, panelHead } from "../panels/panels.js";
import { change, state, watch } from "../store.js";
import { remember } from "../undo.js";
import { sceneOf, STOPS } from "./stops.js";

const head = panelHead("Tour");
const body = html("div", { class: "stop" });
const words = html("div", { class: "words" });
const back = html("button", { onclick: () => turnTo(state.stop - 1) }, "Back");
const next = html("button", { class: "primary", onclick: () => turnTo(state.stop + 1) }, "Next");
const dots = STOPS.map(({ title }, stop) =>
  html("button", { "aria-label": title, title, onclick: () => turnTo(stop) }),
);
let drawn = null;

export function startTour() {
  const keep = html("button", { class: "quiet keep", onclick: keepScene }, "Keep this scene");
  keep.title = "Leave the tour with this scene, to change its map and settings";
  head.lastChild.before(keep);
  const footer = html("footer", {}, back, html("div", { class: "dots" }, dots), next);
  fill(byId("tour"), head, body, footer);
  watch(({ own, stop, frame, answered }) => {
    if (own && stop !== drawn) draw(stop);
    drawn = own ? stop : null;
    // What a prediction is about stays out of sight until it has been made.
    const shown = own && [STOPS[stop].shows, answered && STOPS[stop].thenShows];
    set(document.querySelector("main"), { "data-shows": (shown ?? []).filter(Boolean).join(" ") });
    if (!own) return;
    const text = STOPS[stop].text(frame);
    whenChanged(words, text, () => fill(words, ...text.map((line) => html("p", {}, line))));
  });
}

/** Show a stop's scene and its words together, and put the visitor's own scene by. */
export function openStop(index, answered = false) {
  const stop = STOPS[index];
  interrupt();
  change({ playing: false });
  const own = { view: state.view, speed: state.speed };
  const news = (before) => ({
    own: state.own ?? { ...own, scene: before.scene },
    panel: "tour",
    stop: index,
    answered: answered || (state.answered && drawn === index),
    view: (answered ? stop.reveal : stop.view) ?? "learned",
    chosen: null,
  });
  const command = answered ? stop.run : { do: "show" };
  return send({ ...command, scene: sceneOf(stop), touring: true }, { news });
}

async function turnTo(stop) {
  if (stop === STOPS.length) {
    await closePanel();
    if (!state.own) change({ stop: 0 });
  } else {
    if (!(await openStop(stop))) return;
    body.querySelector("h3").focus({ preventScroll: true });
  }
}

function keepScene() {
  remember(state.own.scene, "keeping the tour’s scene");
  change({ own: null, panel: null });
  send({ do: "show" }); // so that the engine knows that it is the visitor's own
}

function draw(index) {
  const stop = STOPS[index];
  head.firstChild.textContent = `Tour · ${index + 1} of ${STOPS.length}`;
  dots.forEach((dot, at) => set(dot, { "aria-current": at === index }));
  back.disabled = index === 0;
  next.textContent = index === STOPS.length - 1 ? "Finish" : "Next";
  fill(
    body,
    html("h3", { tabindex: -1 }, stop.title),
    words,
    stop.formula && html("p", { class: "formula" }, stop.formula),
    stop.figure?.(),
    stop.question && question(index),
  );
  byId("tour").scrollTop = 0;
  scrollTo({ top: 0 });
}

function question(index) {
  const stop = STOPS[index];
  const outcome = html("p", { class: "outcome", "aria-live": "polite" });
  const buttons = stop.guesses.map((guess, at) =>
    html("button", { onclick: ({ detail }) => detail < 2 && predict(at) }, guess),
  );
  let running = false;

  async function predict(guess) {
    if (running) return;
    running = true;
    buttons.forEach((button, at) => set(button, { "aria-pressed": at === guess }));
    outcome.textContent = "Running it…";
    // It runs from the stop's own scene, so that playing with it first cannot spoil the question.
    const frame = await openStop(index, true);
    const answer = frame && (await stop.answer(frame));
    running = false;
    if (!answer) return fill(outcome);
    buttons.forEach((button, at) => button.classList.toggle("right", at === answer.right));
    fill(outcome, html("b", {}, guess === answer.right ? "Yes. " : "Not quite. "), answer.why);
    byId("tour").scrollTo({ top: outcome.isConnected ? byId("tour").scrollHeight : undefined });
  }

  return html(
    "div",
    { class: "question" },
    html("p", {}, stop.question),
    html("div", { class: "guesses" }, buttons),
    outcome,
  );
}
