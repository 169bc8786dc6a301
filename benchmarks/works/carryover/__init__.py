"""Training `carryover:paper` on the built-in shop's simulated dialogs, input pipeline included.

The frozen embeddings are random, and as wide as SigLIP's. The rounds together are one epoch.
"""

from benchmarks.work import OURS, Setting, Work, later, torch_variants

ROUNDS, STEPS = 4, 8  # Steps a round.
TASK, WEIGHTS = "task.json", "weights.safetensors"
EXAMPLES, PACKS = "examples.safetensors", "packs-{}.safetensors"


def works(setting: Setting) -> list[Work]:
    compiled = setting.platform != "cpu"  # On a CPU the compiled decoder is the slower one.
    work = Work(
        name="carryover",
        title="Carryover training",
        unit="examples",
        rounds=ROUNDS,
        targets={"usual": 4, "tuned": 2, "packed": 1},
        prepare=later(f"{__name__}.ours:write_inputs"),
        contenders={
            OURS: {"": later(f"{__name__}.ours:ours")},
            "usual": torch_variants(f"{__name__}.baselines:usual"),
            "tuned": torch_variants(f"{__name__}.baselines:tuned", compiled),
            "packed": torch_variants(f"{__name__}.baselines:packed", compiled),
        },
    )
    return [work]


def steps(number: int) -> range:
    """The steps of a round, counted from 0."""
    return range(number % ROUNDS * STEPS, (number % ROUNDS + 1) * STEPS)
