// The line under the grid: how good the policy is, and a change that is known to help.

import { byId, fill, html, set, setText } from "../dom.js";
import { ask, send } from "../engine.js";
import { state, watch } from "../store.js";

const STILL_MS = 400; // finding advice is work, so it waits for the scene to stop changing

let wanted = null; // the scene and learner that advice is for
let advice = null;
let timer;

/** The learner that the verdict and the update card speak of. */
export const spokenOf = ({ frame, chosen }) =>
  frame.learners[chosen?.learner] ? chosen.learner : 0;

export function startVerdict() {
  byId("advice").onclick = async () => {
    const [{ link }, { scene }] = [advice, state.frame];
    await send(() => state.frame.scene === scene && { do: "show", scene: link }, {
      edit: "the advice",
    });
    byId("step").focus({ preventScroll: true }); // since the button has gone
  };
  watch(({ frame, playing, own, comebacks }) => {
    const learner = spokenOf(state);
    const isDue = frame.learners[learner].verdict?.pair && !playing && !own;
    const key = isDue ? `${comebacks} ${learner} ${frame.scene}` : null;
    if (key !== wanted) {
      [wanted, advice] = [key, null];
      clearTimeout(timer);
      if (key) timer = setTimeout(() => find(key, learner), STILL_MS);
    }
    draw();
  });
}

async function find(key, learner) {
  const found = await ask({ do: "advice", learner }, () => key === wanted);
  if (key === wanted) advice = found ?? { reason: "" };
  draw();
}

function draw() {
  const { frame, own } = state;
  const { name, verdict } = frame.learners[spokenOf(state)];
  const reason = wanted && (advice?.reason ?? "Testing changes that may help…");
  const words = [frame.rival && `${name}:`, verdict?.text, reason].filter(Boolean);
  setText(byId("verdict"), verdict ? words.join(" ") : "");
  // The tour has words of its own, and these could give its answers away.
  byId("diagnosis").hidden = own !== null;
  set(byId("verdict"), { "data-cause": verdict?.cause ?? "" });
  byId("advice").hidden = !advice?.link;
  if (advice?.link) fill(byId("advice"), advice.words, " ", html("small", {}, advice.promise));
}
