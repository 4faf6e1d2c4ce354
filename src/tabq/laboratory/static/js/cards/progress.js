// How learning is going: returns, distance from the exact answer, and the three conditions.

import { byId, fill, html, onResize, setText, sizeOf, whenChanged } from "../dom.js";
import { ask } from "../engine.js";
import { number } from "../format.js";
import { state, watch } from "../store.js";
import { drawChart } from "./chart.js";

const LOOKS = ["first", "second"];
const bands = { key: null, found: null, asking: false };

export function startProgress() {
  watch(draw);
  for (const chart of ["returns", "distance"]) onResize(byId(chart), () => state.frame && draw());
}

function draw() {
  const { frame } = state;
  if (frame.rival) drawBands(frame);
  else drawReturns(frame.learners[0]);
  drawDistance(frame);
  const conditions = frame.learners.map((learner) => learner.conditions);
  const names = frame.learners.map((learner) => learner.name);
  whenChanged(byId("conditions"), [conditions, names], () => drawConditions(frame, names));
}

const keyed = (look, ...words) => html("span", { class: look }, ...words);

function drawReturns({ returns, recent_return: recent }) {
  setText(byId("returns-title"), "Return per episode");
  fill(
    byId("returns-text"),
    returns.length > 0 && keyed("first", `recent mean ${number(recent, 3)}`),
  );
  const options = { unit: "episode", empty: "No episode has ended yet" };
  drawChart(byId("returns"), [{ look: "first", points: returns }], options);
}

/** One run proves little, so two learners are compared over many seeds. */
function drawBands(frame) {
  const key = JSON.stringify([
    frame.map,
    frame.learners.map((learner) => learner.settings),
    state.comebacks,
  ]);
  const [isOnShow] = sizeOf(byId("returns"));
  if (key !== bands.key && !bands.asking && isOnShow) {
    bands.asking = true;
    ask({ do: "bands" }).then((answer) => {
      Object.assign(bands, { key, found: answer?.bands, asking: false });
      draw();
    });
  }
  const found = (key === bands.key && bands.found) || [];
  const seeds = [...new Set(found.map((band) => band.seeds))].join(" and ");
  setText(byId("returns-title"), seeds ? `Return over ${seeds} seeds` : "Return per episode");
  fill(
    byId("returns-text"),
    found.map(({ late_mean: mean, why }, index) =>
      keyed(LOOKS[index], `${frame.learners[index].name}: ${why ?? number(mean, 3)}`),
    ),
  );
  const waiting = bands.asking ? "Running many seeds…" : "Waiting for the engine";
  // The first episodes are so much worse that they would flatten the rest.
  const floor = lowestShown(found);
  const clipped = ([episode, ...values]) => [episode, ...values.map((v) => Math.max(v, floor))];
  drawChart(
    byId("returns"),
    found.map(({ points }, index) => ({
      look: LOOKS[index],
      points: points.filter(([, mean]) => mean >= floor).map(clipped),
    })),
    { unit: "episode", empty: found.length ? "Too few episodes end" : waiting },
  );
}

function lowestShown(found) {
  const later = found.flatMap(({ points }) => points.slice(Math.floor(points.length / 5)));
  return Math.min(...later.map(([, mean, low]) => Math.min(mean, low)));
}

function drawDistance(frame) {
  const line = ({ distances }, column) => distances.map((point) => [point[0], point[column]]);
  const [first] = frame.learners;
  const series = frame.rival
    ? frame.learners.map((learner, index) => ({
        look: LOOKS[index],
        words: `${learner.name}:`,
        points: learner.exact ? line(learner, 2) : [],
      }))
    : [
        { look: "first", words: "mean", points: line(first, 2) },
        { look: "muted dashed", words: "largest", points: line(first, 1) },
      ];
  const hasAnswer = frame.learners.some((learner) => learner.exact);
  const shown = hasAnswer ? series.filter(({ points }) => points.length) : [];
  setText(byId("distance-title"), frame.rival ? "Mean error in Q" : "Error in Q");
  fill(
    byId("distance-text"),
    shown.map(({ look, words, points }) => keyed(look, `${words} ${number(points.at(-1)[1], 3)}`)),
  );
  const empty = hasAnswer ? "Nothing learned yet" : "There is no exact answer";
  const options = { unit: "step", log: true, fromZero: true, empty };
  drawChart(byId("distance"), frame.step ? shown : [], options);
}

function drawConditions({ learners }, names) {
  // Where two learners differ there is room only for a mark, in each one's colour.
  const verdict = ({ met }, index, all) => {
    const [mark, words] = met ? ["✓", " met"] : ["✗", " not met"];
    if (all.length === 1) return html("b", { class: met ? "met" : "unmet" }, mark, words);
    return html("b", { class: LOOKS[index] }, mark, html("span", { class: "unseen" }, words));
  };
  const list = byId("conditions");
  const { conditions } = learners[0];
  if (!list.children.length) {
    const row = ({ name }) =>
      html(
        "li",
        {},
        html(
          "details",
          {},
          html("summary", {}, name, html("span", { class: "verdicts" })),
          html("small"),
        ),
      );
    fill(list, conditions.map(row));
  }
  conditions.forEach((_, which) => {
    const [row, each] = [list.children[which], learners.map((l) => l.conditions[which])];
    fill(
      row.querySelector(".verdicts"),
      (each.every(({ met }) => met === each[0].met) ? [each[0]] : each).map(verdict),
    );
    const details = each.map(({ detail }) => detail);
    const named = details.map((detail, index) => `${names[index]}: ${detail}`);
    setText(row.querySelector("small"), new Set(details).size > 1 ? named.join(" ") : details[0]);
  });
}
