// Talking to the Python engine. Each message holds the whole scene, so the server may restart.

import { count } from "./format.js";
import { showError, showOffline, showWork } from "./messages.js";
import { change, state } from "./store.js";
import { inNotebook, request, tab } from "./transports.js";

const HEARTBEAT_MS = 2000;
const PATIENCE_MS = 600;
const MOST_WAITING = 50;
const THROUGH_TIME = ["show", "step", "episode", "seek"]; // commands that edit nothing
const WAITING = inNotebook
  ? "Waiting for the kernel, which may be compiling or running a cell. If it has restarted, run the lab’s cell again."
  : "Waiting for the engine. The first use of an algorithm compiles for a few seconds.";

const waiting = [];
const listeners = [];
let working = false;
let offline = false;
let interruptions = 0;

/** The last command is still being worked on. */
export const isBusy = () => working;

/** More commands are queued, so the frame on show is already out of date. */
export const isBehind = () => waiting.length > 0;

/** Call `listener(job, before, frame)` for each command that succeeds, before the page is drawn. */
export const afterCommand = (listener) => listeners.push(listener);

/**
 * Queue a command that moves or changes the scene, or a function that gives one when its turn
 * comes. It resolves to the new frame, or to null if it failed or was overtaken.
 *
 * Of the commands that share a `drag`, only the last matters. What `news(before, frame)` returns changes
 * along with the frame and never without it, so that words and scene cannot fall out of step.
 */
export function send(command, options = {}) {
  if (options.drag && waiting.at(-1)?.drag === options.drag) waiting.pop().resolve(null);
  if (waiting.length >= MOST_WAITING) return Promise.resolve(null);
  return new Promise((resolve) => {
    waiting.push({ command, ...options, resolve });
    if (!working) work();
  });
}

/** Resolves once every command sent so far is done. */
export const caughtUp = () => send(() => null);

/** Give up on a long jump, and on those that are waiting. */
export function interrupt() {
  interruptions += 1;
  for (const job of waiting.splice(0)) {
    if (THROUGH_TIME.includes(job.command.do)) job.resolve(null);
    else waiting.push(job);
  }
}

/** Ask about the scene without changing it. Resolves to null on failure. */
export function ask(command, isStillWanted) {
  const [{ scene }, began] = [state.frame, interruptions];
  isStillWanted ??= () => began === interruptions || scene === state.frame.scene;
  return finished({ scene, ...command }, isStillWanted);
}

export async function connect() {
  const slow = setTimeout(() => showWork(WAITING), PATIENCE_MS);
  const choices = await reach();
  clearTimeout(slow);
  showWork("");
  if (!inNotebook) setTimeout(heartbeat, HEARTBEAT_MS);
  return choices;
}

async function heartbeat() {
  if (!document.hidden) await reach();
  setTimeout(heartbeat, HEARTBEAT_MS);
}

async function work() {
  working = document.body.dataset.busy = true;
  while (waiting.length) {
    const job = waiting.shift();
    if (typeof job.command === "function") job.command = job.command();
    job.resolve(job.command ? await carryOut(job) : null);
  }
  working = document.body.dataset.busy = false;
}

async function carryOut(job) {
  const [before, began] = [state.frame, interruptions];
  const isOvertaken = () => Boolean(job.drag) && waiting[0]?.drag === job.drag;
  const slow = setTimeout(() => showWork(WAITING), PATIENCE_MS);
  const message = { scene: before?.scene, touring: state.own !== null, ...job.command };
  const frame = await finished(message, (progress) => {
    clearTimeout(slow);
    const who = progress.learner ? `Learner ${progress.learner} of 2` : "Learning";
    showWork(`${who}: step ${count(progress.pending)} of ${count(progress.of)}`, interrupt);
    return began === interruptions && !isOvertaken();
  });
  clearTimeout(slow);
  showWork("");
  if (frame) {
    showError("");
    for (const listener of listeners) listener(job, before, frame);
  }
  // After a failure too, so that the controls go back to the settings in force.
  change(
    frame ? { frame, ...job.news?.(before, frame) } : { playing: state.playing && isOvertaken() },
  );
  return frame;
}

/** The engine works on a request for a moment only, and says so if there is more to do. */
async function finished(message, isStillWanted) {
  for (;;) {
    const answer = await reach({ tab, ...message });
    if (answer?.error) showError(answer.error);
    if (!answer || answer.error) return null;
    if (!("pending" in answer)) return answer;
    if (!isStillWanted(answer)) return null;
    if (answer.scene) message = { ...message, do: "show", scene: answer.scene };
  }
}

async function reach(message) {
  const answer = await request(message);
  const isBack = offline && answer;
  showOffline((offline = !answer));
  if (isBack && !state.frame) location.reload();
  if (isBack) change({ comebacks: state.comebacks + 1 });
  return answer;
}
