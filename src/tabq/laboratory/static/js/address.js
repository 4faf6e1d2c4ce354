// The address holds the scene, so that a reload, a shared link and Back all restore it.

import { VIEWS } from "./board/views.js";
import { byId } from "./dom.js";
import { interrupt, send } from "./engine.js";
import { showError } from "./messages.js";
import { change, state, watch } from "./store.js";
import { STOPS } from "./tour/stops.js";
import { openStop } from "./tour/tour.js";
import { inNotebook } from "./transports.js";
import { remember } from "./undo.js";

// Browsers refuse a page that writes its address too often, so mere rewrites must leave room for
// the new entries that Back needs.
const MOST_WRITES = 30;
const WINDOW_MS = 30_000;
const CALM_MS = 1000;
const HOME = inNotebook ? "http://127.0.0.1:8765/" : location.origin + location.pathname;

let writes = [];
let timer = null;
let shown = null; // the last address, and the entry of the browser's history that it belongs in
let loading = 0;

/** A link for someone else: to the scene on show, or to this stop of the tour. */
export const link = () => (state.own ? `${HOME}#tour=${state.stop + 1}` : address());

/** On the tour this holds the visitor's own scene, so that not even a reload loses it. */
function address() {
  const { scene, view } = state.own ?? { scene: state.frame.scene, view: state.view };
  const tour = state.own ? `&tour=${state.stop + 1}` : "";
  return `${HOME}#${scene}${view === "learned" ? "" : `&view=${view}`}${tour}`;
}

export async function startAddress() {
  if (inNotebook) return send({ do: "show", scene: state.choices.scene });
  watch(follow);
  addEventListener("popstate", load);
  addEventListener("beforeunload", () => timer && write(shown.address));
  await load();
}

async function load() {
  const parts = location.hash.slice(1).split("&");
  const own = (name) => parts.find((part) => part.startsWith(`${name}=`))?.slice(name.length + 1);
  const scene = parts.filter((part) => !/^(view|tour)=/.test(part)).join("&");
  const view = Object.hasOwn(VIEWS, own("view")) ? own("view") : "learned";
  const stop = Number(own("tour")) - 1;
  const left = state.own?.scene ?? state.frame?.scene;
  loading += 1;
  clearTimeout(timer);
  timer = null;
  interrupt();
  change({ playing: false, chosen: null });

  const news = (before, frame) => {
    if (left && left !== frame.scene) remember(left, "the move to another address");
    const panel = state.own ? null : state.panel;
    return { view, panel, own: null, ...(state.own && { speed: state.own.speed }) };
  };
  const keepsOwn = stop in STOPS && left && (!scene || scene === left);
  const show = (scene) => send({ do: "show", scene }, { news });
  if (!keepsOwn && !(await show(scene || state.choices.scene)) && !state.frame) {
    const reason = byId("error").textContent;
    await show(state.choices.scene);
    showError(reason);
  }
  if (stop in STOPS && state.frame) await openStop(stop);
  loading -= 1;
}

function follow({ playing, edits, own, stop }) {
  const before = shown;
  shown = { address: address(), entry: own ? `stop ${stop}` : edits };
  if (loading || (shown.address === before.address && !(timer && !playing))) return;
  writes = writes.filter((time) => time > performance.now() - WINDOW_MS);
  const isCalm = writes.length < MOST_WRITES;
  if (shown.entry !== before.entry) {
    if (timer) write(before.address);
    write(shown.address, "pushState");
  } else if (playing || !isCalm) timer ??= setTimeout(() => write(shown.address), CALM_MS);
  else write(shown.address);
}

function write(address, how = "replaceState") {
  clearTimeout(timer);
  timer = null;
  writes.push(performance.now());
  history[how](null, "", address);
}
