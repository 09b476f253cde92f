"""Names for priors and truths that are the same in every run."""

import re
from typing import Any

from stickbreak.distributions.fixed import describe


def name_of(thing: Any) -> str:
    """One line, without the memory addresses that functions show."""
    text = re.sub(r"<function \S+ at 0x\w+>| at 0x\w+", "…", describe(thing))
    return re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(text.split()))
