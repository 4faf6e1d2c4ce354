// The settings panel. A change takes effect from the step on show.

import { byId, fill, html } from "../dom.js";
import { send } from "../engine.js";
import { capital } from "../format.js";
import { state, watch } from "../store.js";
import { box, choice, group, setter, slider } from "./fields.js";
import { panelHead } from "./panels.js";

// The kinds of schedule, with a name for each of their first numbers.
const SCHEDULES = {
  constant: { words: "none", parts: [] },
  visits: { words: "with visits", parts: ["Start", "Visits to halve"], first: "visits:0.5:50" },
  steps: { words: "with steps", parts: ["Start", "Steps to halve"], first: "steps:0.5:1000" },
  linear: { words: "with visits, from 1", parts: ["Visits to halve"], first: "linear:20" },
  poly: { words: "with visits, as a power", parts: ["Power", "Scale"], first: "poly:0.6:10" },
  decay: {
    words: "with each episode",
    parts: ["Start", "Floor", "Factor per episode"],
    first: "decay:1:0.01:0.99",
  },
};
// Plainer words than a setting's name and help, where there are any.
const WORDS = {
  alpha: ["Alpha", "the step size"],
  epsilon: ["Epsilon", "how often to explore"],
  algorithm: ["Algorithm"],
  exploration: ["Exploration"],
  lam: ["Lambda", "how slowly traces decay"],
  n_steps: ["Steps in each return"],
  q_init: ["Q starts at"],
};
const USUAL_RATE = 0.1;

export function startSettings() {
  const { settings, options } = state.choices;
  const fields = {
    slip: slider("Slip", "chance of going sideways", setter("slip")),
    step_reward: box("Step reward", setter("step_reward")),
  };
  // Gamma has its slider beside the exact answer.
  for (const name in settings) if (name !== "gamma") fields[name] = fieldFor(name);
  const rival = choice("Side by side with", { "": "nothing", ...options.algorithm }, (algorithm) =>
    send({ do: "rival", settings: algorithm ? { algorithm } : null }),
  );
  const named = (...names) => names.map((name) => fields[name]);
  const placed = ["alpha", "epsilon", "slip", "step_reward", "seed", "algorithm", "q_init"];
  const others = Object.keys(fields).filter((name) => !placed.includes(name));
  fill(
    byId("settings"),
    panelHead("Settings"),
    fields.alpha.element,
    fields.epsilon.element,
    group(...named("slip", "step_reward", "seed")),
    html(
      "details",
      {},
      html("summary", {}, "Other algorithms and ways to explore"),
      group(
        ...named("algorithm", ...others),
        rival,
        fields.q_init,
        html("p", { class: "hint" }, "Type a number, random or optimistic. It starts a new table."),
      ),
    ),
    html(
      "p",
      { class: "hint" },
      "A change applies from the current step. Reset starts again with these settings.",
    ),
  );

  watch(({ frame, panel }) => {
    if (panel !== "settings") return;
    const values = { ...frame.world, ...frame.learners[0].settings };
    for (const [name, field] of Object.entries(fields)) {
      field.element.hidden = !(name in values);
      if (name in values) field.show(values[name]);
    }
    rival.show(frame.rival?.algorithm ?? "");
  });
}

/** A setting's control follows from what its declaration says that it takes. */
function fieldFor(name) {
  const { settings, options } = state.choices;
  const { takes, help } = settings[name];
  const [label, hint] = WORDS[name] ?? [capital(name.replaceAll("_", " ")), help];
  const set = setter(name);
  if (takes === "RATE") return rate(name, hint, name === "alpha" ? 0.01 : 0);
  if (takes === "0..1") return slider(label, hint, set);
  const choices = takes === "" ? { false: "off", true: "on" } : options[name];
  const input = takes === "N" ? { type: "number", min: 0, step: 1 } : { type: "text" };
  const field = choices ? choice(label, choices, set) : box(label, set, input);
  if (hint) field.element.title = hint;
  return field;
}

/** Alpha or epsilon: a slider while it is constant, and a schedule's numbers when it decays. */
function rate(name, hint, min) {
  const [title, set] = [capital(name), setter(name)];
  let parts = [];
  const level = slider(title, hint, set, { min });
  const heading = html("p", {}, `${title} `, html("small", {}, hint));
  const words = Object.entries(SCHEDULES).map(([kind, schedule]) => [kind, schedule.words]);
  const decay = choice(`${title} decay`, Object.fromEntries(words), (kind) =>
    set(SCHEDULES[kind].first ?? USUAL_RATE),
  );
  const boxes = Object.entries(SCHEDULES).flatMap(([kind, schedule]) =>
    schedule.parts.map((part, index) => {
      const field = box(part, (value) => set(parts.with(index + 1, value).join(":")));
      field.input.ariaLabel = `${title}: ${part}`;
      return { ...field, kind, index };
    }),
  );
  return {
    element: group(level, heading, decay, ...boxes),
    show(value) {
      const isConstant = typeof value === "number";
      parts = isConstant ? ["constant"] : value.split(":");
      [level.element.hidden, heading.hidden] = [!isConstant, isConstant];
      if (isConstant) level.show(value);
      decay.show(parts[0]);
      for (const field of boxes) {
        field.element.hidden = field.kind !== parts[0];
        if (field.kind === parts[0]) field.show(parts[field.index + 1]);
      }
    },
  };
}
