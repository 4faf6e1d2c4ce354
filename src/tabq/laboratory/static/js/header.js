// The top bar: the choice of world, the panels, and sharing.

import { link } from "./address.js";
import { byId, fill, html, set } from "./dom.js";
import { ask, caughtUp, interrupt, send } from "./engine.js";
import { closePanel, showPanel } from "./panels/panels.js";
import { change, state, watch } from "./store.js";
import { openStop } from "./tour/tour.js";
import { inNotebook } from "./transports.js";

export function startHeader() {
  const worlds = byId("world");
  const own = html("option", { value: "", disabled: "" }, "your own map");
  fill(worlds, own, ...state.choices.worlds.map((name) => html("option", {}, name)));
  worlds.onchange = async () => {
    const problem = worlds.value;
    if (state.own) await showPanel(null);
    interrupt();
    change({ playing: false });
    if (!state.own) send({ do: "open", problem }, { news: () => ({ chosen: null }) });
  };

  const toggles = document.querySelectorAll("[data-panel]");
  for (const toggle of toggles) {
    const panel = toggle.dataset.panel;
    toggle.setAttribute("aria-controls", panel);
    toggle.addEventListener("click", async () => {
      if (state.panel === panel) return closePanel();
      await (panel === "tour" ? openStop(state.stop) : showPanel(panel));
      byId(panel).focus({ preventScroll: true });
    });
    byId(panel).tabIndex = -1;
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || byId("copied").open) return;
    if (!byId("cancel").hidden) interrupt();
    else if (state.chosen) change({ chosen: null });
    else if (state.panel) closePanel();
  });

  byId("copy-link").onclick = async () => {
    await caughtUp();
    const title = `A link to this ${state.own ? "stop of the tour" : "scene"}`;
    const where = inNotebook ? "on a machine where" : "wherever";
    copy(title, `It opens ${where} tabq lab is running.`, link());
  };
  byId("copy-python").onclick = async () => {
    await caughtUp();
    const answer = await ask({ do: "export" });
    if (answer) copy("This scene as Python", "It gives exactly the same table.", answer.code);
  };
  byId("copied-close").onclick = () => byId("copied").close();

  watch(({ frame, panel }) => {
    if (worlds.value !== (frame.name ?? "")) worlds.value = frame.name ?? "";
    own.hidden = frame.name !== null;
    for (const toggle of toggles) {
      set(toggle, { "aria-expanded": panel === toggle.dataset.panel });
      byId(toggle.dataset.panel).hidden = panel !== toggle.dataset.panel;
    }
    const main = document.querySelector("main");
    main.classList.toggle("with-panel", panel !== null);
    set(main, { "data-open": panel ?? "" });
  });
}

async function copy(title, note, text) {
  // A notebook served over plain HTTP has no clipboard.
  const copied = await navigator.clipboard?.writeText(text).then(
    () => true,
    () => false,
  );
  const outcome = copied ? "Copied." : "Select it to copy it.";
  byId("copied-title").textContent = title;
  byId("copied-note").textContent = `${outcome} ${note}`;
  Object.assign(byId("copied-text"), { value: text, rows: text.split("\n").length + 1 });
  byId("copied").showModal();
}
