// The last update, with its numbers filled in.

import { spokenOf } from "../board/verdict.js";
import { byId, fill, html, setText, svg, whenChanged } from "../dom.js";
import { capital, count, number, plural } from "../format.js";
import { change, watch } from "../store.js";
import { LINES, rounded, written } from "./arithmetic.js";

const ALSO = {
  "double-q": "This updated one of two tables. The grid shows their mean.",
  "sarsa-lambda": "Earlier moves with an eligibility trace shared this error.",
  "q-lambda": "Earlier moves with an eligibility trace shared this error.",
  "dyna-q": "Then it made its planning updates from remembered moves.",
};

export function startUpdate() {
  watch(({ frame, chosen, playing }) => {
    const index = spokenOf({ frame, chosen });
    const { name, update, settings } = frame.learners[index];
    const inputs = [frame.step, frame.changes.at(-1), name, frame.rival, update, settings];
    whenChanged(byId("update"), inputs, () => draw(frame, index));
    if (!playing) setText(byId("announcement"), announcement(frame, update));
  });
}

function draw(frame, index) {
  const learner = frame.learners[index];
  const { update } = learner;
  const who = frame.rival ? ` · ${learner.name}` : "";
  const when = frame.changes.includes(frame.step) ? ", before the change" : "";
  setText(byId("update-title"), update ? `Update ${count(frame.step)}${when}${who}` : "Start here");
  setText(byId("update-choice"), update ? choice(update) : "");
  byId("update-choice").className = update?.explored ? "explored" : "";
  light();
  if (!update) return fill(byId("update-body"), welcome());
  fill(
    byId("update-body"),
    html("p", { class: "story" }, story(frame.world, update)),
    update.learned
      ? [sums(update, index), numberLine(update), aside(frame.world, update)]
      : html("p", { class: "formula" }, "No update yet: it is still collecting rewards."),
  );
}

/** What the rule did besides the sums on the card. */
function aside({ moves }, { algorithm, learned }) {
  const { moves_ago: ago, others, state, action, in_table: now } = learned;
  const notes = [
    ALSO[algorithm],
    ago > 0 && `This updates ${moves[action]} in cell ${state}, from ${plural(ago, "step")} ago.`,
    others > 0 && `The episode’s end also updated the ${plural(others, "move")} before this one.`,
    now !== null && now !== learned.new && `The triangle now holds ${number(now)}.`,
  ].filter(Boolean);
  return notes.length > 0 && html("p", { class: "hint aside" }, notes.join(" "));
}

function welcome() {
  const part = (role, words) => html("b", { class: role }, words);
  return html(
    "div",
    { class: "welcome" },
    html(
      "p",
      {},
      "The agent knows nothing of this world. Each triangle is a Q-value: its estimate of what one move is worth.",
    ),
    html(
      "p",
      {},
      "Press ",
      html("b", {}, "Step"),
      ". It will make a move, see what happens, and correct that one estimate:",
    ),
    html(
      "p",
      { class: "formula" },
      ["target = ", part("reward", "reward"), " + γ × ", part("next", "best next value")],
      html("br"),
      [
        part("pair", "new Q"),
        " = ",
        part("pair", "old Q"),
        " + α × (target − ",
        part("pair", "old Q"),
        ")",
      ],
    ),
    html(
      "p",
      {},
      "Then press ",
      html("b", {}, "Play"),
      ", and watch its estimates close in on the exact answer.",
    ),
  );
}

function choice({ explored, tied }) {
  if (explored === null) return "By hand";
  return explored ? "Explored" : tied ? "Exploited, with a tie" : "Exploited";
}

function story(world, update) {
  const { state, outcome, terminated, truncated } = update;
  const verb = update.explored === null ? "you chose" : update.explored ? "it tried" : "it chose";
  const move = world.moves[update.action];
  const ending = terminated ? " The episode ends, so nothing comes next." : "";
  const cut = truncated && !terminated ? " Time is up, so a new episode begins." : "";
  const subject = update.explored === null ? "it " : "";
  return `In cell ${state} ${verb} ${move}, and ${subject}${outcome}.${ending}${cut}`;
}

function terms(update) {
  const { numbers, holds } = rounded(update);
  const { terminated, learned, next_value_is: usual } = update;
  const newest = learned.moves_ago === 0 ? "next action’s value" : usual; // n-step has no more to add
  const next = terminated ? "nothing next" : newest;
  const known = {
    reward: ["reward", "reward"],
    gamma: ["gamma"],
    next_value: [next, "next"],
    target: ["target", "target"],
    old: ["old Q", "pair"],
    td_error: ["TD error", "error"],
    alpha: ["alpha"],
    new: ["new Q", "pair"],
  };
  for (const name in known) known[name].unshift(written(numbers[name]));
  return { known, holds };
}

function sums(update, learner) {
  const { known, holds } = terms(update);
  const term = (name) => {
    if (!known[name]) return html("span", { class: "sign" }, name);
    const [value, words, role] = known[name];
    const parts = [html("b", { "data-term": name }, value), html("small", {}, words)];
    if (!role) return html("span", { class: "term" }, parts);
    const { state, action, next_actions: sources } = update.learned;
    const isNext = role === "next" && sources.length > 0;
    const chosen = isNext ? { state: update.next_state, action: sources[0] } : { state, action };
    const [on, off] = [() => light(role), () => light()];
    const events = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off };
    const onclick = () => change({ chosen: { learner, ...chosen } });
    return html("button", { class: `term ${role}`, ...events, onclick }, parts);
  };
  return LINES.map(([name, work], index) => {
    const line = `${name} ${holds[index] ? "=" : "≈"} ${work}`;
    const sum = html("div", { class: "sum" }, line.split(" ").map(term));
    const digits = [...sum.querySelectorAll("b")].map((b) => b.textContent).join("");
    sum.classList.toggle("long", digits.length > 22);
    return sum;
  });
}

function light(role = "") {
  byId("stage").dataset.lit = role;
}

/** Q moves a share alpha of the way from where it was to the target. */
function numberLine(update) {
  const { learned } = update;
  if (rounded(update).numbers.td_error === 0) {
    const gap = Math.abs(learned.td_error);
    const words =
      gap > 1e-12 * Math.abs(learned.target)
        ? `Q is only ${number(gap, 2)} from the target, so it barely moves.`
        : "Q already equals the target, so it stays.";
    return html("p", { class: "hint" }, words);
  }
  const [from, to] = learned.td_error > 0 ? [8, 312] : [312, 8];
  const reached = from + (to - from) * learned.alpha;
  const anchor = (x) => (x < 30 ? "start" : x > 290 ? "end" : "middle");
  const label = (x, y, words, look) =>
    svg("text", { x, y, class: look, "text-anchor": anchor(x) }, words);
  return svg(
    "svg",
    { class: "number-line", viewBox: "0 0 320 50", "aria-hidden": true },
    svg("path", { class: "gap", d: `M${from} 24H${to}` }),
    svg("path", { class: "moved", d: `M${from} 24H${reached}` }),
    [from, to].map((cx) => svg("circle", { cx, cy: 24, r: 4.5 })),
    svg("circle", { class: "new", cx: reached, cy: 24, r: 6 }),
    label(from, 45, "old Q"),
    label(to, 45, "target"),
    label(reached, 11, "new Q", "new"),
  );
}

function announcement(frame, update) {
  if (!update) return "";
  const said = update.learned ? Object.values(terms(update).known) : [];
  const numbers = said.map(([value, words]) => `${capital(words)} ${value}.`);
  return [`Step ${frame.step}.`, `${choice(update)}.`, story(frame.world, update), ...numbers].join(
    " ",
  );
}
