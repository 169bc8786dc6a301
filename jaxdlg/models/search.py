"""The settings of decoding."""

from dataclasses import dataclass

from jaxdlg.errors import InputError


@dataclass(frozen=True)
class Search:
    """How to choose words."""

    method: str = "greedy"
    length: int = 48
    beams: int = 4
    temperature: float = 1.0
    seed: int = 0
    samples: int = 1  # Replies that `sample` draws for each example.
    cutoff: float = 0.0  # `sample` leaves out words less likely than this share of the best.
    rows: int = 128  # Hypotheses that JAX works on at once. It changes no result.

    def __post_init__(self) -> None:
        if self.method not in ("greedy", "beam", "sample"):
            raise InputError(f"eval.method is {self.method!r}; use greedy, beam or sample")
        if min(self.beams, self.samples) < 1 or self.temperature <= 0:
            raise InputError("eval.beams, eval.samples and eval.temperature must be positive")
        if not 0 <= self.cutoff <= 1:
            raise InputError(f"eval.cutoff is {self.cutoff}, but must be from 0 to 1")

    @property
    def width(self) -> int:
        """Hypotheses kept for each example; those of one example are adjacent rows."""
        return {"beam": self.beams, "sample": self.samples}.get(self.method, 1)
