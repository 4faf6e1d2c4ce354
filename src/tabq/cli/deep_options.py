"""The options of the DQN."""

from tabq.cli.option import Option

OPTIONS = (
    Option("sticky", "0..1", "dqn: how often exploring repeats the last action. Default: 0.75."),
    Option("learning_rate", "RATE", "dqn: Adam's step size. Default: 0.002."),
    Option("hidden", "NxN", "dqn: the hidden layers' widths. Default: 64x64."),
    Option("batch_size", "N", "dqn: steps in each update. Default: 64; for images, 32."),
    Option("buffer_size", "N", "dqn: steps kept for replay. Default: 50000."),
    Option("warm_up", "STEPS", "dqn: steps before the first update. Default: 1000."),
    Option("update_every", "STEPS", "dqn: steps between updates. Default: 4."),
    Option("target_every", "UPDATES", "dqn: the target network's lag; 1 for none. Default: 25."),
    Option("average_over", "UPDATES", "dqn: recommend a running average of weights. Default: 100."),
    Option("double", "true|false", "dqn: Double-Q targets. Default: true."),
    Option("dueling", "true|false", "dqn: a dueling head. Default: true."),
    Option("huber", "true|false", "dqn: the Huber loss, not the squared error. Default: true."),
    Option("observe", "VIEW", "dqn on a grid: one-hot (default), coordinates or pixels."),
    Option("target_return", "R", "dqn: stop at this return. Default: Gymnasium's threshold."),
    Option("device", "NAME", "dqn: auto (a GPU if there is one), cpu or gpu."),
)
