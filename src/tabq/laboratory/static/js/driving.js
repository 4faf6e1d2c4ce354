// Moving the agent by hand, with buttons or the arrow keys.

import { byId, fill, html } from "./dom.js";
import { isBusy } from "./engine.js";
import { ARROWS } from "./format.js";
import { once } from "./playback.js";
import { watch } from "./store.js";

const ARROW_CONTROLS = "input[type=range], select, #table";

export function startDriving() {
  const buttons = ["left", "up", "down", "right"].map((move) =>
    html(
      "button",
      { "aria-label": `Move ${move}`, value: move, onclick: () => once({ do: "move", move }) },
      ARROWS[move],
    ),
  );
  fill(byId("drive"), html("span", { class: "hint" }, "Or drive with arrow keys"), buttons);
  watch(({ frame }) => {
    for (const button of buttons) button.hidden = !frame.world.moves.includes(button.value);
  });

  // A slider, menu or table keeps the arrow keys only for someone who came to it by keyboard, and a
  // box only until its value is entered.
  let finished = null;
  let lastKey = "";
  addEventListener("pointerdown", ({ target }) => {
    lastKey = "";
    finished =
      target.closest(ARROW_CONTROLS) ?? target.closest("label")?.querySelector(ARROW_CONTROLS);
  });
  addEventListener("change", ({ target }) => {
    // A box also reports its change as the pointer leaves it for something else.
    if (lastKey === "" && target === document.activeElement) finished = target;
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isBox = target.matches("input:not([type=range])");
    lastKey = key;
    if (key === "Tab") finished = null;
    else if (isBox && !key?.startsWith("Arrow")) finished = key === "Enter" ? target : null;
    const button = buttons.find(({ value }) => key?.toLowerCase() === `arrow${value}`);
    const taken = target.closest("input, select, textarea, dialog, #table, .painting");
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!button || (taken && target !== finished) || modified) return;
    event.preventDefault();
    if (taken) target.blur();
    if (!button.hidden && !(event.repeat && isBusy())) button.click();
  });
}
