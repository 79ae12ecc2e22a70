"""Verdicts on pairs of groups. As for features, a lead joins the model before the next is sought."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from engine.methods.evidence.groups.full_test import PairTest, run_full_tests
from engine.methods.evidence.groups.null_model import add_group_lead
from engine.methods.evidence.groups.scores import GroupTerms
from engine.methods.evidence.groups.screen import STAGE, Screening
from engine.methods.evidence.result import CONFIRMED_Q, SUGGESTIVE_Q
from engine.methods.evidence.stepwise import (
    MAX_RETAINED_LOG_P,
    MIN_PROXY_CORRELATION,
    PATIENTS_PER_LEAD_TERM,
    compute_level_multiplier,
)
from engine.parallel import Workers, split_range
from engine.stats.additive.model import Model

type Pair = tuple[int, int]

MIN_FULL_TESTS = 8
MAX_LEADS = 20
MAX_CHUNK_PAIRS = 16
CHUNK_CELLS = 20_000  # pairs x samples, which bounds the memory of a job
ALPHA_FRACTION = 0.9  # the rest is a reserve, as the p-values are approximations
LATER_LEAD_FRACTION = 0.5  # a lead's scores are estimates, so part of its effect remains for correlated groups


@dataclass
class Verdict:
    test: PairTest  # a look-alike keeps the test from before its lead entered the model
    q: float = 1.0
    step: int | None = None  # of the lead that the pair is, or is a look-alike of
    is_lead: bool = False


@dataclass
class StepwiseSelection:
    """`get_terms` gives the two groups of a pair without shared members. `required` pairs skip the screen."""

    pair_count: int
    get_terms: Callable[[Pair], tuple[GroupTerms, GroupTerms]]
    screen: Callable[[Model], Screening]
    required: list[Pair]
    alpha_share: float = 1.0  # of the error rate, if another family of tests shares it
    verdicts: dict[Pair, Verdict] = field(default_factory=dict)

    def run(self, model: Model, screening: Screening, workers: Workers) -> None:
        """Fill in `verdicts`, beginning with the `screening` under `model`."""
        max_terms = len(model.design) + model.target.information / PATIENTS_PER_LEAD_TERM
        lead_q, lead = 0.0, (0, 0)
        for step in range(MAX_LEADS + 1):
            progress = workers.slice_progress(1 - 0.5**step, 1 - 0.5 ** (step + 1))
            tests = self._test_pairs(model, self._select_leaders(screening, step), progress)
            for pair, test in tests.items():
                self._record(pair, test, step, lead)
            open_pairs = [pair for pair in tests if self.verdicts[pair].step is None]
            open_pairs.sort(key=lambda pair: tests[pair].log_p)
            q = lead_q
            for rank, pair in enumerate(open_pairs):
                q = self.verdicts[pair].q = max(q, self._compute_q(tests[pair], step + rank))
            if not open_pairs or (least_q := self.verdicts[open_pairs[0]].q) > SUGGESTIVE_Q:
                return
            if step == MAX_LEADS or len(model.design) > max_terms:
                return
            level = CONFIRMED_Q if least_q <= CONFIRMED_Q else SUGGESTIVE_Q
            rivals = [pair for pair in open_pairs if self._compute_q(tests[pair], step) <= level]
            lead = max(rivals, key=lambda pair: tests[pair].log_support)
            lead_q = max(lead_q, self._compute_q(tests[lead], step))
            self.verdicts[lead] = Verdict(tests[lead], lead_q, step, is_lead=True)
            model = add_group_lead(model, *self.get_terms(lead), tests[lead])
            screening = self.screen(model)

    def _compute_q(self, test: PairTest, step: int) -> float:
        p = np.exp(test.log_p)
        fraction = self.alpha_share * ALPHA_FRACTION * (LATER_LEAD_FRACTION if step else 1.0)
        return float(np.clip(p * self.pair_count / fraction / compute_level_multiplier(step), p, 1.0))

    def _select_leaders(self, screening: Screening, step: int) -> list[Pair]:
        """Return the open pairs that screen best, and those with q < 1 before the last lead."""
        count = max(MIN_FULL_TESTS, int(np.sqrt(self.pair_count) / 4))
        leaders = [pair for pair, verdict in self.verdicts.items() if verdict.step is None and verdict.q < 1]
        leaders += [] if step else self.required
        # After a lead, only a pair that could be another lead is worth a test.
        max_log_p = np.log(20 * SUGGESTIVE_Q * compute_level_multiplier(step) / self.pair_count) if step else 0.0
        for first, second in screening.pairs[screening.log_p <= max_log_p]:
            pair = int(first), int(second)
            if pair not in self.verdicts or self.verdicts[pair].step is None:
                leaders.append(pair)
                if not (count := count - 1):
                    break
        return list(dict.fromkeys(leaders))

    def _test_pairs(self, model: Model, pairs: list[Pair], workers: Workers) -> dict[Pair, PairTest]:
        terms = list(map(self.get_terms, pairs))
        size = int(np.clip(CHUNK_CELLS // model.design.shape[1], 1, MAX_CHUNK_PAIRS))
        chunks = [terms[start:stop] for start, stop in split_range(len(terms), size)]
        tests = [test for chunk in workers.map(STAGE, partial(run_full_tests, model), chunks) for test in chunk]
        return dict(zip(pairs, tests, strict=True))

    def _resembles_lead(self, pair: Pair, lead: Pair) -> bool:
        """Return whether a group of `pair` is in `lead`, or its best score correlates with one of the lead's."""
        ours, theirs = (
            np.array(
                list(map(GroupTerms.compute_scores, self.get_terms(one), self.verdicts[one].test.weights, strict=True))
            )
            for one in (pair, lead)
        )
        return not set(pair).isdisjoint(lead) or np.abs(ours @ theirs.T).max() > MIN_PROXY_CORRELATION * ours.shape[1]

    def _record(self, pair: Pair, test: PairTest, step: int, lead: Pair) -> None:
        earlier, q = self.verdicts.get(pair), self._compute_q(test, step)
        has_fallen = earlier and q > SUGGESTIVE_Q and test.log_p > MAX_RETAINED_LOG_P * earlier.test.log_p
        if earlier and has_fallen and earlier.q <= SUGGESTIVE_Q and self._resembles_lead(pair, lead):
            self.verdicts[pair] = Verdict(earlier.test, q, step - 1)
        else:
            self.verdicts[pair] = Verdict(test)
