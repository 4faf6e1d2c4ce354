// The tour's stops. No figure is written here: `text` reads each from the frame on show, and
// `answer` from the frame that the prediction led to. An answer stays on the page while the visitor
// plays on, so it speaks of that run alone. `shows` and `thenShows` name what must be in view besides
// the grid, before the prediction and after it, and `cells` those that need a label.

import { ask } from "../engine.js";
import { count, number, plural } from "../format.js";
import { calculator } from "./calculator.js";
import { arrivals, besideCliff, entries, openCells, prizeOf, tries } from "./facts.js";
import { network } from "./network.js";

const RIGHT = 3; // the action's index

/** The index of the guess that is nearest to `value`. */
function nearest(guesses, value) {
  const gaps = guesses.map((guess) => Math.abs(guess - value));
  return gaps.indexOf(Math.min(...gaps));
}

const meanError = (learner) => learner.distances.at(-1)[2];
const percent = (share) => `${number(100 * share)}%`;

export const sceneOf = (stop) => new URLSearchParams(stop.scene).toString();

export const STOPS = [
  {
    title: "The table is a map",
    text: ({ world }) => [
      `The agent wants to reach the goal, which pays ${world.rewards.G}. Every other move costs it ${-world.step_reward}.`,
      "It learns one number for each move in each cell, called a Q-value: the return, or total reward, that it expects from that move. Each triangle is one Q-value. The arrow points at the largest.",
    ],
    scene: { problem: "gridworld" },
    question: "How many numbers must it learn in this world?",
    guesses: ["15", "60", "240"],
    run: { do: "step", count: 20_000 },
    answer({ step, world, learners: [{ route }] }) {
      const way = route.length ? `led to the goal in ${route.length - 1} moves` : "led nowhere";
      return {
        right: nearest([15, 60, 240], entries(world)),
        why: `There are ${entries(world)}: ${world.moves.length} for each of ${openCells(world)} cells. The goal ends the episode, and needs none. After ${count(step)} steps the arrows ${way}. The Table view lists the same numbers.`,
      };
    },
  },
  {
    title: "The Bellman equation",
    text: ({ learners: [{ settings }] }) => [
      `A move is worth what it pays now, plus the best that can be done afterwards. The future is weighed by the discount factor γ (gamma), here ${settings.gamma}.`,
      "Just one table makes this true everywhere at once: the exact answer, Q*.",
    ],
    formula: "Q* = reward + γ × best next Q*",
    scene: { problem: "gridworld", gamma: 0.99 },
    cells: [13, 14],
    question:
      "Moving right from cell 14 pays 1. At γ = 0.99, what is moving right from cell 13 worth?",
    guesses: ["1", "0.95", "-0.04"],
    run: { do: "show" },
    reveal: "exact",
    answer({ learners: [{ exact, settings }], world }) {
      const [here, next] = [13, 14].map((cell) => exact.q[4 * cell + RIGHT]);
      return {
        right: nearest([1, 0.95, -0.04], here),
        why: `${world.step_reward} + ${settings.gamma} × ${number(next)} = ${number(here)}. Every exact value follows from its neighbour’s in the same way.`,
      };
    },
  },
  {
    title: "One update",
    text: ({ world, learners: [{ settings }] }) => [
      "The learner cannot solve that equation, because it does not know the map. It can only make a move and see one sample of the right-hand side: the target.",
      `Here every Q starts at ${settings.q_init}, the goal pays ${world.rewards.G}, and the step size α (alpha) is ${settings.alpha}.`,
    ],
    scene: { problem: "legend: G=5\nSG\n", q_init: 3 },
    question: "Its first move is to the right. Q is 3 and the target is 5. Where does Q land?",
    guesses: ["On the target, 5", "Halfway, 4", "Just a little way, 3.2"],
    run: { do: "move", move: "right" },
    thenShows: "update",
    answer: ({ learners: [{ update }] }) => ({
      right: nearest([5, 4, 3.2], update.learned.new),
      why: `${number(update.learned.old)} became ${number(update.learned.new)}. One sample may be a fluke, so Q moves only a share α of the way. Keep pressing → and it closes in on ${number(update.learned.target)}.`,
    }),
  },
  {
    title: "Value spreads back from the goal",
    text: () => [
      "An update looks only one move ahead. In this maze moves are free, and only the goal pays.",
      "With nothing to go on, the agent wanders until it stumbles on the goal.",
    ],
    scene: { problem: "step_reward: 0\nS....\n.##..\n....G\n", gamma: 0.9, alpha: 0.5 },
    question: "After that first episode, how many Q-values are above zero?",
    guesses: ["Just one", "All those along its path"],
    run: { do: "episode" },
    answer({ step, learners: [{ q }] }) {
      const raised = q.filter((value) => value > 0).length;
      return {
        right: raised === 1 ? 0 : 1,
        why: `It made ${count(step)} moves, and raised ${plural(raised, "Q-value")}. Only a move into the goal had a target above zero. Press Episode again and again, and watch the value spread back.`,
      };
    },
  },
  {
    title: "Explore or exploit",
    text: ({ world, learners: [greedy, curious] }) => [
      "To exploit is to make the move that looks best. To explore is to try one at random, which happens with chance ε (epsilon).",
      `There is a prize of ${world.rewards.a} nearby, and one of ${world.rewards.b} further off. One learner has ε = ${greedy.settings.epsilon}, and the other ε = ${curious.settings.epsilon}.`,
    ],
    scene: { problem: "discount", alpha: 0.5, epsilon: 0, rival: '{"epsilon":0.9}' },
    question: "Which prize will the one that never explores settle on?",
    guesses: ["The near 1", "The far 10"],
    run: { do: "step", count: 100_000 },
    answer({ step, world, learners: [greedy, curious] }) {
      const [prize, other] = [greedy, curious].map(({ route }) => prizeOf(world, route));
      const untried = tries(greedy).filter((times) => times === 0).length;
      const cutOff = entries(world) - tries(greedy).length;
      const far = plural(arrivals(world, greedy, "b"), "episode");
      return {
        right: nearest([1, 10], prize),
        why: `It wandered while its Q-values tied, and reached the far prize in ${far}. Then the route to the ${prize} looked best, and it never took another. In ${count(step)} steps it left ${untried + cutOff} of the ${entries(world)} moves untried, ${cutOff} of them out of reach. The explorer settled on the ${other}.`,
      };
    },
  },
  {
    title: "Why not alpha 1?",
    text: ({ world }) => [
      `This floor is slippery: ${percent(world.slip)} of moves go sideways. So the same move gives a different target from one try to the next.`,
      "One learner has α = 1, and believes each sample completely. The other starts at 1 and lets α decay.",
    ],
    scene: { problem: "russell-norvig", alpha: 1, epsilon: 0.5, rival: '{"alpha":"linear:5"}' },
    thenShows: "distance",
    question: "After 200,000 steps, whose table is nearer the exact answer?",
    guesses: ["Alpha 1", "The decaying alpha"],
    run: { do: "step", count: 200_000 },
    reveal: "error",
    answer({ learners }) {
      const [eager, patient] = learners.map(meanError);
      return {
        right: eager < patient ? 0 : 1,
        why: `With α = 1 the mean error was ${number(eager, 2)}, and with decay ${number(patient, 2)}. The first remembers only its last try of each move, while the second averages many. Press Play, and see whether the first ever settles.`,
      };
    },
  },
  {
    title: "Gamma is the horizon",
    text({ world, learners: [{ settings, exact }] }) {
      const way = `takes ${plural(exact.route.length - 1, "step")} to the ${prizeOf(world, exact.route)}`;
      return [
        "Each move of delay multiplies a reward by γ. Near 1, the agent is patient. At 0 it sees only the next reward.",
        exact.value > 0 && exact.route.length
          ? `At γ = ${settings.gamma} the best route ${way}.`
          : `At γ = ${settings.gamma} no prize is near enough to count.`,
      ];
    },
    scene: { problem: "discount", gamma: 0.9 },
    view: "exact",
    shows: "gamma",
    question: "Where does the best route go at γ = 0.5?",
    guesses: ["To the near 1", "To the far 10"],
    run: { do: "set", settings: { gamma: 0.5 } },
    reveal: "exact",
    answer({ world, learners: [{ settings, exact }] }) {
      return {
        right: nearest([1, 10], prizeOf(world, exact.route)),
        why: `At γ = ${settings.gamma} it goes to the ${prizeOf(world, exact.route)}, and the start is worth ${number(exact.value)}. Now choose the Learned view, press Play and drag Gamma. The learner explores with ε = ${settings.epsilon}, so it keeps trying both routes, and follows.`,
      };
    },
  },
  {
    title: "The cliff",
    text: ({ world, learners: [{ settings }] }) => [
      `A fall costs ${-world.rewards.C}, and both learners explore on ${percent(settings.epsilon)} of their moves.`,
      "Q-learning’s target assumes that it will act perfectly from the next cell on. SARSA’s uses the move that it will really make next, random ones included.",
    ],
    scene: { problem: "cliff", alpha: 0.1, rival: '{"algorithm":"sarsa"}' },
    thenShows: "returns",
    question: "Which earns more while it learns?",
    guesses: ["Q-learning", "SARSA"],
    run: { do: "step", count: 200_000 },
    async answer({ scene, world, learners }) {
      const bands = (await ask({ do: "bands", scene }))?.bands;
      if (!bands) return null;
      const [bold, careful] = bands.map((band) => band.late_mean);
      const [edge, detour] = learners.map(
        ({ route }) =>
          `${route.length - 1} steps, ${besideCliff(world, route)} of them from beside the cliff`,
      );
      return {
        right: bold > careful ? 0 : 1,
        why: `Over many seeds Q-learning earned ${number(bold, 3)} an episode, and SARSA ${number(careful, 3)}. In this run Q-learning’s route took ${edge}, where one random move is a fall. SARSA’s took ${detour}: it allows for its own mistakes.`,
      };
    },
  },
  {
    title: "Why tables fail",
    text: () => [
      "A table needs a row for every state, and must try each entry many times. States multiply with everything that can vary.",
    ],
    scene: { problem: "gridworld", step: 20_000 },
    view: "table",
    figure: calculator,
  },
  {
    title: "What a DQN does instead",
    text: () => [
      "A deep Q-network swaps the table for a neural network, trained towards the very same target. To stay stable it samples old moves from a replay buffer, and takes its targets from a frozen copy of itself, the target network.",
    ],
    figure: network,
    scene: { problem: "gridworld" },
    question: "How many entries of a table does one update change?",
    guesses: ["One", "One, and those of cells like it"],
    run: { do: "step" },
    answer({ world, learners: [{ q }] }) {
      const changed = q.filter(Boolean).length;
      return {
        right: changed === 1 ? 0 : 1,
        why: `It changed ${changed} of the ${entries(world)}. A network shares its weights, so one update also moves states that it has never seen. That is its power, and why it loses the table’s guarantee of convergence.`,
      };
    },
  },
];
