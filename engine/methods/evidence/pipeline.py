"""The stages of the evidence test, and the assembly of its result table."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.search_space import MAX_ROWS, NO_MEMBER, SearchSpace
from engine.messages import Message
from engine.methods.evidence.candidates import CandidatePool
from engine.methods.evidence.classical import ClassicalTests, compute_planned_fraction
from engine.methods.evidence.groups.pipeline import TRIAL_ALPHA_SHARE, run_group_tests
from engine.methods.evidence.hazards import check_hazards, create_hazard_notes
from engine.methods.evidence.main_effects import compute_main_effects
from engine.methods.evidence.patterns import PatternDescriber
from engine.methods.evidence.result import CONFIRMED_Q, VERDICTS, Findings
from engine.methods.evidence.stepwise import count_full_tests, find_leads
from engine.parallel import Workers
from engine.settings import Settings
from engine.stats.additive.alpha_weights import AlphaWeights
from engine.stats.additive.model import MIN_DEGREES_OF_FREEDOM
from engine.stats.additive.screen import Ranking, Scanner, rank_pairs
from engine.stats.additive.selection import AdditiveModel, fit_additive_model
from engine.stats.additive.triples import TRIPLE_ALPHA_FRACTION, rank_triples, select_triple_members

MIN_POOL_SIZE = 2000
FEW_SUBJECTS = 40
ALPHA_FRACTION = 0.72  # the remainder is a safety margin for the far tails that a large search relies on


def run_evidence_test(dataset: Dataset, search: SearchSpace, settings: Settings, workers: Workers) -> Findings:
    """Test every pair in the search, and its triples if `settings.order` asks for them."""
    run_groups = partial(run_group_tests, dataset, search, settings, workers=workers.slice_progress(0.85, 1))
    workers = workers.slice_progress(0, 0.85)
    additive, inclusion = fit_additive_model(dataset, workers.slice_progress(0, 0.05))
    factors, order = additive.factors, additive.factors.order
    search = search.reorder_features(order)
    baseline, describer = (
        Scanner(factors, additive.baseline),
        PatternDescriber(dataset, order, factors, additive.baseline),
    )
    univariable = compute_main_effects(baseline, describer, workers.slice_progress(0.05, 0.1))

    scanner = Scanner(factors, additive.model)
    with_triples = settings.order >= 3 and len(factors) >= 3
    planned_fraction = compute_planned_fraction(search.pair_count)
    alpha_fraction = ALPHA_FRACTION + (1 - ALPHA_FRACTION) * planned_fraction
    reserved_fraction = TRIAL_ALPHA_SHARE * bool(settings.treatment)
    alpha_fraction *= 1 - reserved_fraction
    weights = AlphaWeights(
        search, factors, inclusion, alpha_fraction * (1 - TRIPLE_ALPHA_FRACTION * with_triples), planned_fraction == 1
    )
    gaussian_values = dataset.outcome.family.get_gaussian_values() if dataset.subjects is None else None
    pairs = rank_pairs(scanner, search, weights, workers.slice_progress(0.1, 0.45 if with_triples else 0.85))
    size = len(pairs.sets) if search.named is not None else _compute_pool_size(pairs)
    full_test_count = size if search.named is not None else count_full_tests(pairs.searched)
    rankings, pools = (
        [pairs],
        [
            CandidatePool(
                pairs.sets[:size],
                np.log(weights.compute_weights(*pairs.sets[:size].T)),
                weights.compute_shape_prior,
                full_test_count,
                ClassicalTests(planned_fraction, gaussian_values),
                reserved_fraction,
            )
        ],
    )
    notes = _create_notes(dataset, additive)
    if with_triples:
        members = select_triple_members(search, weights.inclusion, len(dataset.samples))
        triples = rank_triples(scanner, search, members, workers.slice_progress(0.45, 0.85))
        if triples.searched:
            best = triples.sets[: _compute_pool_size(triples)]
            log_weight = np.full(len(best), np.log(ALPHA_FRACTION * TRIPLE_ALPHA_FRACTION / triples.searched))
            rankings.append(triples)
            pools.append(
                CandidatePool(best, log_weight, factors.compute_shape_prior, count_full_tests(triples.searched))
            )
        if len(members) < len(factors):
            notes.append(
                Message(
                    "triples_screened",
                    t"Triples were tested among the {len(members):,} features that matter most on their own.",
                )
            )

    was_cut_short = not find_leads(additive, pools, workers.slice_progress(0.85, 0.98))
    if was_cut_short:
        notes.append(
            Message(
                "selection_limit_reached",
                "More interactions were significant than this cohort can resolve. The rest are listed as candidates.",
            )
        )
    rows = workers.slice_progress(0.98, 1).call(
        "Listing the results", lambda: _build_rows(rankings, pools, describer, order)
    )
    triples_tested = sum(ranking.searched for ranking in rankings[1:])
    detectable_p = CONFIRMED_Q * weights.median_weight
    hazards = check_hazards(dataset, order[additive.entered].tolist())
    notes += create_hazard_notes(hazards)
    confirmed_sets = [members for pool in pools for members in pool.sets[pool.is_lead & (pool.q <= CONFIRMED_Q)]]
    groups = run_groups(factors, scanner.model, confirmed_sets)
    return Findings(
        rows,
        univariable,
        pairs.searched,
        triples_tested,
        detectable_p,
        tuple(notes),
        was_cut_short,
        hazards,
        groups=groups,
    )


def _compute_pool_size(ranking: Ranking) -> int:
    return max(MIN_POOL_SIZE, int(3 * np.sqrt(ranking.searched)))


def _create_notes(dataset: Dataset, additive: AdditiveModel) -> list[Message]:
    notes = []
    if min(part.degrees_of_freedom for scale in additive.model.scales for part in scale) < MIN_DEGREES_OF_FREEDOM:
        notes.append(
            Message(
                "too_few_patients",
                "There are too few patients, for the number of effects allowed for, to test any interaction.",
            )
        )
    elif dataset.subjects is not None and dataset.patient_count < FEW_SUBJECTS:
        notes.append(
            Message(
                "few_subjects",
                t"The evidence rests on {dataset.patient_count} patients, however many samples each gave, "
                t"so only a very narrow search can confirm anything.",
            )
        )
    notes += dataset.outcome.family.create_evidence_notes()
    if dataset.features.missing.any():
        notes.append(
            Message(
                "complete_cases", "Each interaction was tested in the samples where all its features were measured."
            )
        )
    return notes


def _collect_p_values(ranking: Ranking, pool: CandidatePool) -> NDArray[np.float64]:
    """Return each ranked set's p-value from its full test, or else a bound from the sweep.

    The sweep ignores subjects and heteroscedasticity, so its bound is raised to the fraction of the search that was
    tested or ranks as high: for any data, at most a fraction a of the sets gets p <= a this way.
    """
    tested = np.flatnonzero(~np.isnan(pool.log_p))
    screened = np.ones(len(ranking.sets), bool)
    screened[tested] = False
    p = np.maximum(ranking.p, (len(tested) + np.cumsum(screened)) / ranking.searched)
    p[tested] = np.exp(pool.log_p[tested])
    return p


def _build_rows(
    rankings: list[Ranking], pools: list[CandidatePool], describer: PatternDescriber, order: NDArray[np.intp]
) -> pd.DataFrame:
    """Return `Findings.rows`: leads with their look-alikes, then the other tested, scanned and swept sets."""

    def concatenate_field(name: str) -> NDArray:
        return np.concatenate([getattr(pool, name) for pool in pools])

    step, is_lead, log_p, q = (
        concatenate_field("step"),
        concatenate_field("is_lead"),
        concatenate_field("log_p"),
        concatenate_field("q"),
    )
    log_weighted_p = np.nan_to_num(log_p - np.concatenate([pool.log_weight for pool in pools]), nan=np.inf)
    log_weighted_p[(q == 1) & (log_p > np.log(CONFIRMED_Q))] += 1e3  # a large weight alone must not rank a set high
    best = np.lexsort((-concatenate_field("strength"), log_weighted_p, ~is_lead, np.where(step < 0, len(step), step)))[
        :MAX_ROWS
    ]
    step, is_lead, q = step[best], is_lead[best], q[best]
    is_look_alike = (step >= 0) & ~is_lead
    lead = np.full(len(best), -1)
    lead[is_look_alike] = np.flatnonzero(is_lead)[step[is_look_alike]]

    unpooled = [(ranking, len(pool.sets)) for ranking, pool in zip(rankings, pools, strict=True)]
    swept = np.argsort(-np.concatenate([ranking.strength[start:] for ranking, start in unpooled]), kind="stable")
    swept = swept[: MAX_ROWS - len(best)]

    def pad_column(values: NDArray, fill_value: object) -> NDArray:
        return np.concatenate([values, np.full((len(swept), *values.shape[1:]), fill_value, values.dtype)])

    def stack_padded(parts: list[NDArray], padding: float) -> NDArray:
        return np.vstack([np.pad(part, ((0, 0), (0, 3 - part.shape[1])), constant_values=padding) for part in parts])

    parts = [np.split(_collect_p_values(*both), [len(both[1].sets)]) for both in zip(rankings, pools, strict=True)]
    pooled_p, swept_p = (np.concatenate(part) for part in zip(*parts, strict=True))
    last = len(order)
    members = np.vstack(
        [
            stack_padded([order[pool.sets] for pool in pools], last)[best],
            stack_padded([order[ranking.sets[start:]] for ranking, start in unpooled], last)[swept],
        ]
    )
    member_order = np.argsort(members[: len(best)], axis=1)
    members = np.sort(members, axis=1).astype(np.int32)
    members[members == last] = NO_MEMBER
    lower = np.take_along_axis(stack_padded([pool.splits.lower for pool in pools], np.nan)[best], member_order, 1)
    upper = np.take_along_axis(stack_padded([pool.splits.upper for pool in pools], np.inf)[best], member_order, 1)
    patterns = [pattern for pool in pools for pattern in describer.describe_patterns(pool.sets, pool.splits)]
    verdict = np.select([is_lead & (q <= CONFIRMED_Q), is_lead, is_look_alike], [0, 1, 2], 3)
    class_index = np.concatenate([pool.splits.class_index for pool in pools])[best]
    return pd.DataFrame(
        {
            **{f"member_{index + 1}": members[:, index] for index in range(3)},
            "p": np.concatenate([pooled_p[best], swept_p[swept]]),
            "q": pad_column(q, 1.0),
            "full_test": pad_column(~np.isnan(log_p[best]), False),
            "evidence": pd.array(VERDICTS, dtype="str").take(pad_column(verdict, 3)),
            "pattern": pd.array([*patterns, ""], dtype="str").take(pad_column(best, len(patterns))),
            "lead": pad_column(lead, -1),
            **{f"cut_{index + 1}": pad_column(lower[:, index], np.nan) for index in range(3)},
            **{f"upper_{index + 1}": pad_column(upper[:, index], np.inf) for index in range(3)},
            "direction": pad_column(np.concatenate([pool.splits.direction for pool in pools])[best], 0),
            "level": pad_column(np.array(describer.score_levels)[class_index], -1),
        },
        copy=False,
    )
