"""What the evidence test returns."""

from dataclasses import dataclass

import pandas as pd

from engine.messages import Message
from engine.methods.evidence.groups.result import GroupFindings

VERDICTS = ("confirmed", "suggestive", "look-alike", "candidate")
CONFIRMED_Q = 0.05
SUGGESTIVE_Q = 0.25


@dataclass(frozen=True, eq=False)
class Findings:
    """`rows` has a row per tested set, up to MAX_ROWS, best first, with look-alikes right under their lead:

    member_1..3     indices into `Dataset.features`, ascending; NO_MEMBER in member_3 of a pair
    p, q            before and after correction for the whole search. A look-alike has the p it had alone, and the q it
                    has beside its lead.
    full_test       False if the screen ruled the row out. Its p is then an upper bound from the screen, and its q is 1.
    evidence        one of VERDICTS
    pattern         in words; empty where no cut was chosen
    lead            for a look-alike, the row number of its lead; else -1
    cut_1..3        with upper_1..3: where the member splits best. It is "high" if cut < value <= upper, in the units
    upper_1..3      of `Dataset.features.values`. `upper` is infinite unless the middle of the range, or one level of
                    a categorical feature, stands against the rest. `cut` is NaN if no cut was chosen.
    direction       +1 if the outcome is higher with every member "high" than the members' separate effects predict,
                    -1 if lower, 0 if no cut was chosen
    level           with several classes, the index in `Outcome.levels` of the class that `direction` and `pattern`
                    refer to; else -1

    `main_effects` has a row per feature, best first: feature, direction (in words), p, q.

    `proportional_hazards` is for survival times. It has a row for each covariate and each feature of the final null
    model, by ascending p: feature, chi_square, df, p, q, and trend (whether the hazard ratio "rises" or "falls" with
    time; empty for three or more levels).
    """

    rows: pd.DataFrame
    main_effects: pd.DataFrame
    pairs_tested: int
    triples_tested: int
    detectable_p: float  # the p that a typical pair needed to be confirmed in this search
    notes: tuple[Message, ...] = ()
    was_cut_short: bool = False  # selection hit its limit, so a candidate's q is no evidence against it
    proportional_hazards: pd.DataFrame | None = None
    groups: GroupFindings | None = None  # None if no pair of groups was tested
