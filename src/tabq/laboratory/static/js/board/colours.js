// Colour scales. Each runs steadily from faint to strong, so it reads without telling hues apart.
// That of errors does so both ways from zero, in blue and orange, which few eyes confuse.

import { compact, number } from "../format.js";

export const darkMode = matchMedia("(prefers-color-scheme: dark)");

const RAMPS = {
  value: {
    light: ["#f6f7d4", "#cdeab8", "#8fd2b9", "#4db6c2", "#2a8cbb", "#22599e"],
    dark: ["#2c3560", "#2e5486", "#2b7a9c", "#35a3a6", "#72cba9", "#cdeeb4"],
  },
  error: {
    light: ["#4f8fd0", "#8db9e3", "#cbdff2", "#faf9f6", "#fae0b8", "#f0b478", "#dd8350"],
    dark: ["#b5d9fa", "#5596d4", "#2f5580", "#2b2a30", "#7a4931", "#cf8448", "#fbd39a"],
  },
  visits: {
    light: ["#f1eef9", "#d3cbee", "#aa9cdb", "#7f69c0", "#533a94"],
    dark: ["#2c2c4c", "#4b4183", "#7563b8", "#a896df", "#ddd2f7"],
  },
};
const BELOW = { light: "#f3cdb9", dark: "#57342e" };
const SHADES = 64; // finer steps cannot be seen, and would repaint every triangle at every change
const FENCE = 0.5; // how far past the states' own values the scale may stretch, as a share

const theme = () => (darkMode.matches ? "dark" : "light");
const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function shade([red, green, blue]) {
  const isDark = 0.3 * red + 0.59 * green + 0.11 * blue < 122;
  return { fill: `rgb(${red},${green},${blue})`, ink: isDark ? "#fff" : "#10202c" };
}

function ramp(name) {
  const stops = RAMPS[name][theme()];
  const colours = stops.map(channels);
  const shades = Array.from({ length: SHADES + 1 }, (_, level) => {
    const place = (level / SHADES) * (stops.length - 1);
    const index = Math.min(Math.floor(place), stops.length - 2);
    const [from, to] = [colours[index], colours[index + 1]];
    return shade(from.map((start, i) => Math.round(start + (to[i] - start) * (place - index))));
  });
  const at = (share) => shades[Math.round(SHADES * Math.min(Math.max(share || 0, 0), 1))];
  return { stops, at };
}

const extent = (values) =>
  values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [0, 0]);

/**
 * One scale for every table on the page. It spans what the states are worth, so that a few
 * disastrous actions, such as a step off the cliff, do not wash out the rest.
 */
export function valueScale({ learners, world }) {
  const exact = learners.flatMap((learner) => (learner.exact ? [learner.exact] : []));
  const cells = world.rows.join("");
  const isOpen = (pair) => "S.".includes(cells[Math.floor(pair / world.moves.length)]);
  const open = (q, also = () => true) => q.filter((v, i) => v !== null && isOpen(i) && also(i));
  const worth = (exact.length ? exact : learners).flatMap((t) => open(t.q, (i) => t.greedy[i]));
  const all = [...exact, ...learners].flatMap((table) => open(table.q));

  const [least, most] = extent(worth);
  const margin = FENCE * (most - least) || Infinity;
  const [lowest, high] = extent(all);
  const [low] = extent(all.filter((value) => value >= least - margin));
  const { stops, at } = ramp("value");
  const below = shade(channels(BELOW[theme()]));
  return {
    colour: (value) => (value === null || value < low ? below : at((value - low) / (high - low))),
    legend: { stops, low: number(low, 2), high: number(high, 2), below: lowest < low && below },
  };
}

/** The scale holds still as the errors shrink, so that they can be seen to fade. */
export function errorScale({ learners }) {
  const worth = learners.flatMap(({ exact }) => exact?.q.filter((_, i) => exact.greedy[i]) ?? []);
  const [low, high] = extent(worth);
  const largest = high - low || 1;
  const { stops, at } = ramp("error");
  return {
    colour: (error) => at(0.5 + (Math.sign(error) * Math.sqrt(Math.abs(error) / largest)) / 2),
    legend: {
      stops,
      low: `too low ${number(-largest, 2)}`,
      high: `+${number(largest, 2)} too high`,
    },
  };
}

export function visitScale({ learners }) {
  const most = Math.max(2, extent(learners.flatMap((learner) => learner.visits))[1]);
  const { stops, at } = ramp("visits");
  return {
    colour: (visits) => at(Math.log(visits) / Math.log(most)),
    legend: { stops, low: "1", high: compact(most) },
  };
}
