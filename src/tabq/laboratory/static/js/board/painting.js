// Painting on a board while the map editor is open, by pointer or by keyboard.

import { set } from "../dom.js";
import { send } from "../engine.js";
import { showNote } from "../messages.js";
import { state, watch } from "../store.js";
import { HEADINGS } from "./shapes.js";

export function listenForPainting(board) {
  const { element } = board;
  const isPainting = () => state.panel === "editor";
  let stroke = null;
  let last = null;
  let cursor = 0;

  /** A quick drag skips cells, so take in the whole line from the last point. */
  function extend({ clientX, clientY }) {
    const [fromX, fromY] = last ?? [clientX, clientY];
    const parts = Math.ceil(Math.hypot(clientX - fromX, clientY - fromY)) || 1;
    for (let part = 1; part <= parts; part += 1) {
      const share = part / parts;
      const cell = board.stateAt(
        fromX + share * (clientX - fromX),
        fromY + share * (clientY - fromY),
      );
      if (cell === undefined) continue;
      stroke.delete(cell); // so that the start goes where the stroke ends
      stroke.add(cell);
    }
    last = [clientX, clientY];
    board.mark("stroke", [...stroke]);
  }

  async function paint(cells) {
    await send({ do: "paint", cells, ...state.brush });
    board.mark("stroke", [...(stroke ?? [])]);
    showCursor();
  }

  function showCursor() {
    cursor = Math.min(cursor, board.world.rows.join("").length - 1);
    board.mark("cursor", [cursor]);
  }

  element.addEventListener("pointerdown", (event) => {
    if (!isPainting() || event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    [stroke, last] = [new Set(), null];
    extend(event);
  });
  element.addEventListener("pointermove", (event) => stroke && extend(event));
  element.addEventListener("lostpointercapture", () => {
    if (stroke) paint([...stroke]);
    stroke = null;
  });

  element.addEventListener("focus", showCursor);
  element.addEventListener("blur", () => showNote(""));
  element.addEventListener("keydown", (event) => {
    const heading = HEADINGS[event.key.replace("Arrow", "").toLowerCase()];
    if (!isPainting() || !(heading || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!heading) return paint([cursor]);
    const { rows } = board.world;
    const width = rows[0].length;
    const [row, column] = [Math.floor(cursor / width) + heading[1], (cursor % width) + heading[0]];
    if (rows[row]?.[column] === undefined) return;
    cursor = row * width + column;
    showCursor();
    board.scrollTo(cursor);
    showNote(`Row ${row + 1}, column ${column + 1}. Enter paints it.`);
  });

  watch(() => {
    element.classList.toggle("painting", isPainting());
    set(
      element,
      isPainting() ? { role: "application", tabindex: 0 } : { role: "img", tabindex: -1 },
    );
  });
}
