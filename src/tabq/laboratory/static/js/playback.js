// Moving through time: Step, Episode, Play and the timeline.

import { byId, fill, html, set, setText, whenChanged } from "./dom.js";
import { afterCommand, interrupt, send } from "./engine.js";
import { compact, count, plural } from "./format.js";
import { slide } from "./panels/fields.js";
import { change, state, watch } from "./store.js";

const SPEEDS = [0.5, 1, 2, 5, 15, 50, 200, 1000, 10_000, 100_000, 1e6, 1e7]; // steps a second
const FOLLOWABLE = 15;
const WHILE_DRAGGING = 100_000; // steps a second, since each notch replays the drag so far
const FRAME_MS = 40;
const MOST_OWED_MS = 200; // of play that a slow frame may make up for
const USUAL_SPEED = state.speed;

let timer;
let lastPlayed;
let stepping = false;
let worldSpeed = USUAL_SPEED;

export function startPlayback() {
  byId("step").onclick = () => once({ do: "step" });
  byId("episode").onclick = () => once({ do: "episode" });
  byId("million").onclick = () => once({ do: "step", count: 1e6 });
  byId("reset").onclick = () => {
    interrupt();
    once({ do: "reset" });
  };
  byId("play").onclick = () => {
    change({ playing: !state.playing });
    if (!state.playing) interrupt();
    lastPlayed = performance.now();
    play();
  };

  Object.assign(byId("speed"), { min: 0, max: SPEEDS.length - 1 });
  byId("speed").oninput = ({ target }) => {
    change({ speed: SPEEDS[target.value] });
    play();
  };
  afterCommand((job, before, { name }) => {
    const speed = state.choices.speeds[name] ?? USUAL_SPEED;
    if (name && name !== before?.name && speed !== worldSpeed) state.speed = worldSpeed = speed;
  });

  byId("timeline").oninput = ({ target }) => seek(target.value);
  byId("step-number").onchange = ({ target }) => seek(target.value);
  watch(draw);
}

/** Send a command, and stop playing. */
export function once(command, options) {
  const sent = send(command, options);
  if (state.playing) change({ playing: false });
  return sent;
}

const seek = (step) => once({ do: "seek", step }, { drag: "seek" });

function play() {
  clearTimeout(timer);
  if (!state.playing) return;
  const interval = Math.max(FRAME_MS, 1000 / state.speed);
  timer = setTimeout(play, interval);
  state.hurried = state.speed > FOLLOWABLE;
  if (stepping) return;
  stepping = true;
  // Queued behind a drag of gamma, and not skipped for it, so that learning goes on meanwhile.
  send(() => {
    const now = performance.now();
    const owed = state.hurried ? Math.min(now - lastPlayed, MOST_OWED_MS) : interval;
    lastPlayed = now;
    const most = document.querySelector(".slider input:active") ? WHILE_DRAGGING : Infinity;
    const steps = Math.max(1, Math.round((Math.min(state.speed, most) * owed) / 1000));
    return state.playing && { do: "step", count: steps };
  }).then(() => (stepping = false));
}

function draw({ frame, playing, speed }) {
  setText(byId("play"), playing ? "Pause" : "Play");
  const pace = `${compact(speed)} step${speed === 1 ? "" : "s"}`;
  setText(byId("speed-text"), `${pace}/s`);
  set(byId("speed"), { "aria-valuetext": `${pace} a second` });
  byId("speed").value = SPEEDS.indexOf(speed);

  const [slider, box] = [byId("timeline"), byId("step-number")];
  set(slider, { max: frame.end, "aria-valuetext": `${frame.step} of ${frame.end} steps` });
  slide(slider, frame.step);
  if (!(playing && document.activeElement === box)) box.value = frame.step;
  setText(byId("timeline-end"), `of ${plural(frame.end, "step")}`);
  const episodes = frame.learners.map((learner) => learner.episodes);
  setText(
    byId("episodes"),
    frame.rival ? `${episodes.map(short).join(" and ")} episodes` : plural(episodes[0], "episode"),
  );

  const places = (steps) => new Set(steps.map((at) => Math.round((200 * at) / frame.end) / 2));
  const marks = [
    ...[...places(frame.changes)].map((place) => ["change", "A change", place]),
    ...[...places(frame.by_hand)].map((place) => ["by-hand", "A move by hand", place]),
  ];
  whenChanged(byId("marks"), marks, () =>
    fill(
      byId("marks"),
      marks.map(([look, title, at]) =>
        html("i", { class: look, title, style: { left: `${at}%` } }),
      ),
    ),
  );
}

const short = (episodes) => (episodes < 1000 ? count(episodes) : compact(episodes));
