// What the page knows. Every part draws itself from this, whenever it changes.

export const state = {
  choices: null, // the worlds and algorithms that the server offers
  frame: null, // the engine's last answer
  view: "learned",
  panel: null, // "tour", "settings" or "editor"
  stop: 0, // of the tour
  answered: false, // the visitor has made this stop's prediction
  own: null, // on the tour, the visitor's own { scene, view, speed }, to come back to
  chosen: null, // { learner, state, action }: the triangle whose history is shown
  brush: { brush: "wall" },
  zoomed: false,
  speed: 50, // steps a second
  playing: false,
  hurried: false, // steps are passing too quickly to follow one by one
  edits: 0, // how many have been kept behind Undo
  comebacks: 0, // of the server, after each of which what failed is asked again
};

const listeners = [];

export const watch = (listener) => listeners.push(listener);

export function change(news = {}) {
  Object.assign(state, news);
  if (state.frame) for (const listener of listeners) listener(state);
}
