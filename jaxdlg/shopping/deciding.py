"""From the model's logits to a decision."""

from collections.abc import Sequence

import numpy as np

from jaxdlg.shopping.candidates import Candidate, decision
from jaxdlg.shopping.mentions import PRICES
from jaxdlg.shopping.policy import ABOUT_AN_ITEM, ANCHORED
from jaxdlg.shopping.state import INTENTIONS, SEARCHES, Decision

# Logits that are enough for the best of a group in which one candidate is expected. Missing a
# limit, or asking back for nothing, costs more than the opposite mistake.
_ITEM, _LIMIT, _ASK = -2.0, -3.0, -1.0


def decide(found: Sequence[Candidate], intentions: np.ndarray, logits: np.ndarray) -> Decision:
    """Keeps what is likelier than not, and the best of each group that would be left empty."""
    least = min(0.0, intentions.max())
    names = [name for name, logit in zip(INTENTIONS, intentions, strict=True) if logit >= least]
    kinds, kept = np.array([one.kind for one in found]), logits > 0

    def keep_best(group: np.ndarray, bar: float) -> None:
        if group.any() and logits[group].max() > bar:
            kept[np.where(group, logits, -np.inf).argmax()] = True

    if ABOUT_AN_ITEM.union(ANCHORED).intersection(names):
        keep_best(kinds == "item", _ITEM)
    elif "give-criteria" not in names:
        kept[kinds == "item"] = False
    if SEARCHES.intersection(names):
        for start in {one.start for one in found if one.kind == "new"}:
            same = [one.start == start and "in a reference" not in one.features for one in found]
            group = (kinds == "new") & same
            # A number with one reading, as in "under 50", is a limit whatever the model thinks.
            sure = group.sum() == 1 and found[group.argmax()].slot.key in PRICES
            keep_best(group, -np.inf if sure else _LIMIT)
    if "ask-attribute" in names:
        keep_best(kinds == "ask", _ASK)
        asks = {one.slot.value: row for row, one in enumerate(found) if one.kind == "ask"}
        # "Is it good for winter?" asks for the attribute that has the value "winter".
        keys = {c.slot.key for c in found if c.kind == "new" and "in a reference" not in c.features}
        kept[asks["other"]] |= not kept[kinds == "ask"].any()
        if kept[asks["other"]] and (named := [asks[key] for key in keys - {"type"} if key in asks]):
            kept[asks["other"]], kept[named] = False, True
    else:
        kept[kinds == "ask"] = False
    return decision(names, found, kept)
