// Labelled controls for the panels. Each has an `element`, and can `show` a value.

import { html } from "../dom.js";
import { isBehind, send } from "../engine.js";
import { state } from "../store.js";

export const group = (...fields) =>
  html("div", { class: "fields" }, ...fields.map((field) => field.element ?? field));

/** A whole drag is one change, at the step where it began, even if the scene plays on meanwhile. */
export const setter = (name) => (value, drag) => {
  const since = () => drag && (drag.since ??= state.frame.step);
  send(() => ({ do: "set", settings: { [name]: value }, since: since() }), { drag });
};

/** Move a slider to the engine's value, unless its user has already moved on. */
export function slide(input, value) {
  if (!input.matches(":active") && !isBehind()) input.value = value;
}

/** Call `onValue(value, drag)` as a slider moves. `drag` is the same throughout one gesture. */
export function onSlide(input, onValue) {
  let drag = {};
  let keyIsDown = false;
  input.oninput = () => onValue(input.value, drag);
  input.onchange = () => keyIsDown || (drag = {});
  input.onkeydown = () => (keyIsDown = true);
  input.onkeyup = input.onblur = input.onpointerdown = () => ([keyIsDown, drag] = [false, {}]);
}

export function slider(name, hint, onValue, { min = 0, max = 1, step = 0.01 } = {}) {
  const output = html("output", { "aria-hidden": true });
  const input = html("input", { type: "range", min, max, step, "aria-label": name });
  onSlide(input, onValue);
  const words = html("span", {}, `${name} `, html("small", {}, hint));
  return {
    element: html("label", { class: "slider" }, words, output, input),
    show(value) {
      slide(input, value);
      output.textContent = Number(Number(value).toPrecision(4));
    },
  };
}

/** A box for a number or a word. The engine checks what is typed. */
export function box(name, onValue, attributes = { type: "number", step: "any" }) {
  const input = html("input", attributes);
  const setTyping = (typing) => input.toggleAttribute("data-typing", typing);
  input.oninput = () => setTyping(true);
  input.onblur = () => setTyping(false);
  input.onchange = () => {
    setTyping(false);
    onValue(input.value);
  };
  return {
    element: html("label", { class: "field" }, name, input),
    input,
    show(value) {
      if (!input.hasAttribute("data-typing") && !isBehind()) input.value = value;
    },
  };
}

/** `options` maps each value to its words. */
export function choice(name, options, onValue) {
  const select = html(
    "select",
    { "aria-label": name, onchange: () => onValue(select.value) },
    Object.entries(options).map(([value, words]) => html("option", { value }, words)),
  );
  return {
    element: html("label", { class: "field" }, name, select),
    show(value) {
      if (select.value !== String(value)) select.value = value;
    },
  };
}
