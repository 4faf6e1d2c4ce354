// Undo and Redo. A scene is all in its link, so an edit is undone by showing the link before it.

import { byId } from "./dom.js";
import { afterCommand, send } from "./engine.js";
import { plural } from "./format.js";
import { showNote } from "./messages.js";
import { change, state, watch } from "./store.js";

const MOST_UNDOS = 500;
const EDITS = {
  paint: "the painting",
  resize: "the new size",
  map: "the typed map",
  open: "the change of world",
  reset: "the reset",
  rival: "the change of second learner",
};

const [past, future] = [[], []]; // of { scene, what, drag }

export function startUndo() {
  afterCommand(record);
  byId("undo").onclick = () => travel(past, future);
  byId("redo").onclick = () => travel(future, past);
  addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    const isOurs = (event.ctrlKey || event.metaKey) && !event.altKey && ["z", "y"].includes(key);
    // Text that has been typed and not yet used has the browser's own undo.
    if (!isOurs || state.own || event.target.closest("[data-typing], dialog")) return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) travel(future, past);
    else travel(past, future);
  });
  watch(({ own }) => {
    for (const [id, stack, keys] of [
      ["undo", past, "Ctrl+Z"],
      ["redo", future, "Ctrl+Shift+Z"],
    ]) {
      const button = byId(id);
      button.disabled = own !== null || !stack.length;
      button.title = button.disabled ? "" : `${button.textContent} ${stack.at(-1).what} (${keys})`;
    }
  });
}

/** Keep `scene` behind Undo. */
export function remember(scene, what, drag) {
  future.length = 0;
  if (drag && past.at(-1)?.drag === drag) return;
  past.push({ scene, what, drag });
  past.splice(0, past.length - MOST_UNDOS);
  state.edits += 1;
}

function record({ command, drag, edit }, before, frame) {
  const what = !state.own && before?.scene !== frame.scene && (edit ?? editOf(command, before));
  if (!what) return;
  remember(before.scene, what, drag);
  if (["reset", "open"].includes(command.do)) return showNote("");
  const dropped = before.end - before.step;
  if (before.step > 0 && frame.step === 0) {
    showNote("That began a new table. Undo brings back the old one.");
  } else if (dropped > 0 && command.do !== "rival") {
    showNote(`That dropped ${plural(dropped, "later step")}. Undo goes back to before it.`);
  }
}

function editOf(command, before) {
  if (command.do === "move") return before.step < before.end && "the move by hand";
  if (command.do !== "set") return EDITS[command.do];
  return `the change of ${Object.keys(command.settings)[0].replace("_", " ")}`;
}

function travel(from, to) {
  change({ playing: false });
  showNote("");
  send(() => from.length > 0 && { do: "show", scene: from.at(-1).scene }, {
    news: (before) => void to.push({ scene: before.scene, what: from.pop().what }),
  });
}
