// The plain table: a row for each state, and a column for each action.

import { fill, html, set, setText, whenChanged } from "../dom.js";
import { ARROWS, number } from "../format.js";

const KINDS = { "#": "wall", C: "cliff", G: "goal", H: "hole" };

export function drawTables(holder, frame, scale) {
  const names = frame.learners.map((learner) => frame.rival && learner.name);
  whenChanged(holder, [frame.world, names], () =>
    fill(holder, ...names.map((name, index) => table(frame.world, name, index))),
  );

  frame.learners.forEach(({ q, visits, greedy, update }, index) => {
    const learned = update?.learned;
    const updated = learned && learned.state * frame.world.moves.length + learned.action;
    for (const cell of holder.children[index].querySelectorAll("[data-pair]")) {
      const pair = Number(cell.dataset.pair);
      const colour = visits[pair] ? scale.colour(q[pair]) : { fill: "", ink: "" };
      setText(cell, number(q[pair]));
      const best = greedy[pair] && visits[pair] ? "best" : "";
      set(cell, { class: `${best} ${pair === updated ? "updated" : ""}` });
      Object.assign(cell.style, { background: colour.fill, color: colour.ink });
    }
  });
}

function table({ rows, moves }, name, learner) {
  const row = (letter, state) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, letter === "S" ? `start ${state}` : String(state)),
      "S.".includes(letter)
        ? moves.map((_, action) => html("td", { "data-pair": state * moves.length + action }))
        : html("td", { colspan: moves.length }, `${KINDS[letter] ?? "exit"}: nothing to learn`),
    );
  const heads = ["cell", ...moves.map((move) => `${ARROWS[move]} ${move}`)];
  return html(
    "table",
    { "data-learner": learner },
    name && html("caption", { class: ["first", "second"][learner] }, name),
    html("thead", {}, html("tr", {}, ...heads.map((head) => html("th", { scope: "col" }, head)))),
    html("tbody", {}, [...rows.join("")].map(row)),
  );
}
