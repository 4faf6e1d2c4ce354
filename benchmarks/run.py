"""Install the peers in .peers, apart from tabq, and run the benchmarks: `run.py [NAME ...]`."""

import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"

# Each benchmark, and the peers that it needs.
BENCHMARKS = {
    "learning": ["mdplib==1.0.4"],
    "solving": ["quantecon==0.11.4"],
    "operations": [
        *["dynaplex==1.14.1", "mdpsolver==0.10.2", "jax==0.10.2", "chex==0.1.92"],
        *["hydra-core", "jaxtyping", "loguru", "numpyro", "orbax-checkpoint"],  # for mdpax
    ],
    "limits": [],
    "fitted": [],
    "search": [],
    "tiles": [],
    "decisions": [],
    "scaling": [],
    "verbs": [],
    "defaults": [],
    "objectives": [],
    "cluster": [],
    "lab": [],
    "tables": [],
    "simulators": [],
    "pricing": [],
    "offline": [],
    "dqn": ["torch==2.13.0", "stable-baselines3==2.9.2"],
    "ablation": [],
    "games": ["torch==2.13.0", "stable-baselines3==2.9.2", "minatar==1.0.15"],
}
# It would bring gigabytes of CUDA, so what it needs on a CPU is listed above.
INSTALLED_ALONE = {"operations": "mdpax==0.2.2"}
ARGUMENTS = {"offline": "coverage --first-seed 11 --seeds 4 --without Taxi ICU-Sepsis"}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    python = PEERS / "bin" / "python"
    for name in names or BENCHMARKS:
        command = [sys.executable, HERE / f"{name}.py", *ARGUMENTS.get(name, "").split()]
        if peers := BENCHMARKS[name]:
            if not python.exists():
                venv.create(PEERS, with_pip=True)
            install = [python, "-m", "pip", "install", "--quiet"]
            subprocess.run([*install, *peers], check=True)
            if name in INSTALLED_ALONE:
                subprocess.run([*install, "--no-deps", INSTALLED_ALONE[name]], check=True)
            command += ["--peer-python", python]
        print(f"\n## {name}", flush=True)
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
