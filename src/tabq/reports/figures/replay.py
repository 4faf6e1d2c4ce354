"""One episode of a policy, as a GIF."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError, printable, whole_number
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Acting, Follower
from tabq.files import StrPath, check_writable, replacing
from tabq.problems.gym_ids import EnvArgs, closing_envs, make_env
from tabq.problems.gym_model import Env
from tabq.problems.live import LiveEnv
from tabq.problems.maps import FLOOR, START
from tabq.problems.mdp import MDP
from tabq.problems.problem import rollout
from tabq.problems.video_games import family_named, family_of
from tabq.reports.figures.grids import UNTRIED, WITH_TRIANGLES, cell_inches, draw_arrows, draw_map
from tabq.reports.figures.plots import COLOURS, STYLE
from tabq.reports.report import figure, own_terms

LONGEST, LONGEST_OF_A_GAME = 200, 3000  # steps
LAST_FRAME_MS = 1500


@closing_envs()
def replay(result: Acting, path: StrPath, seed: int, env: Env | None, env_arg: EnvArgs) -> None:
    check_writable(path, (".gif",))
    problem, seed = result.problem, whole_number("seed", seed)
    has_id = env is None and (family_named(problem.name) or problem.name in gym.registry)
    was_wrapped = "wrapper" in problem.reason  # then the id alone would make another problem
    if has_id and not (problem.base.grid or was_wrapped):
        env = make_env(problem.name, env_arg, render_mode="rgb_array")
    if env is not None:
        frames = _rendered(result, env, seed)
    elif isinstance(problem, MDP) and result.q_table:
        with matplotlib.rc_context(STYLE):
            frames = list(_drawn(problem, result.q_table.policy, seed))
    else:
        raise TabqError(
            f"To replay {problem.name}, pass the environment, made with render_mode='rgb_array': "
            "run.replay(path, env=env)."
        )
    pause = int(np.clip(10_000 / len(frames), 40, 400))
    pauses = [pause] * (len(frames) - 1) + [LAST_FRAME_MS]
    with replacing(path) as scratch:
        frames[0].save(
            scratch, "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0
        )


def _rendered(result: Acting, env: Env, seed: int) -> list[Image.Image]:
    if env.render_mode != "rgb_array":
        raise TabqError("To be replayed, an environment needs render_mode='rgb_array'.")
    live = LiveEnv(env, "it is being replayed")
    follow = Follower(policy_of(replace(live, horizon=result.problem.horizon), result), seed)
    frames: list[Image.Image] = []
    horizon, longest = result.problem.horizon, LONGEST_OF_A_GAME if family_of(env) else LONGEST

    def choose(observation: Any, mask: Bools | None) -> int:
        left = horizon and horizon - len(frames)
        frames.append(_indexed(env.render()))
        return follow((left, observation) if horizon else observation, mask)

    for _ in rollout(live, choose, seed, min(horizon or longest, longest)):
        pass
    return [*frames, _indexed(env.render())]


def _indexed(picture: Any) -> Image.Image:
    """As a GIF holds it, in a quarter of the memory."""
    return Image.fromarray(picture).convert("P", palette=Image.Palette.ADAPTIVE)


def _drawn(mdp: MDP, policy: Ints, seed: int) -> Iterator[Image.Image]:
    grid = mdp.base.grid
    inches = 0.6 * cell_inches(grid) if grid else 0
    size = (max(grid.width * inches, 4.5), grid.height * inches + 0.6) if grid else (6, 2)
    canvas: Any = FigureCanvasAgg(Figure(figsize=size, dpi=100))
    canvas.figure.set_layout_engine("none")
    axes = canvas.figure.add_axes((0.02, 0.02, 0.96, 0.98 - 0.45 / size[1]))
    axes.set_axis_off()
    if grid:
        axes.imshow(
            np.zeros((grid.height, grid.width)), cmap=matplotlib.colors.ListedColormap([UNTRIED])
        )
        if max(grid.width, grid.height) <= WITH_TRIANGLES and not mdp.horizon:
            floor = np.flatnonzero(np.isin(grid.cells, [FLOOR, START]))
            draw_arrows(axes, grid, floor, policy[floor])
        draw_map(axes, grid)
    (agent,) = axes.plot([], [], "o", color=COLOURS[0], markersize=max(4, 40 * inches), zorder=5)
    heading = canvas.figure.text(0.03, 1 - 0.3 / size[1], "", weight="bold")
    card = axes.text(
        0.01, 0.55, "", va="center", size=13, linespacing=1.6, transform=axes.transAxes
    )
    sign, noun = own_terms(mdp, "return")
    for step, (state, total, is_over) in enumerate(_episode(mdp, policy, seed)):
        heading.set_text(f"Step {step}, {noun} {figure(sign * total, 4)}")
        if grid:
            agent.set_data([state % grid.width], [state // grid.width % grid.height])
        else:
            action = f"action {printable(mdp.actions[policy[state]])}"
            action = "the episode is over" if is_over else action
            card.set_text(f"state {printable(mdp.states[state])}\n{action}")
        canvas.draw()
        yield Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")


def _episode(mdp: MDP, policy: Ints, seed: int) -> Iterator[tuple[int, float, bool]]:
    total, cap = 0.0, min(LONGEST, mdp.time_limit or LONGEST)
    for step in rollout(mdp.world(), lambda state, _: int(policy[state]), seed, cap):
        yield step.observation, total, False
        total += step.reward
    yield step.next_observation, total, step.terminated
