"""The group tests from start to finish."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.methods.evidence.groups.null_model import add_feature_interaction, add_group_effects
from engine.methods.evidence.groups.planning import plan_group_search, separate_members
from engine.methods.evidence.groups.result import GroupFindings
from engine.methods.evidence.groups.scores import GroupTerms, Matrix
from engine.methods.evidence.groups.screen import Components, Screening, screen_group_pairs
from engine.methods.evidence.groups.stepwise import Pair, StepwiseSelection, Verdict
from engine.methods.evidence.result import CONFIRMED_Q, VERDICTS
from engine.parallel import Workers
from engine.preprocessing.clusters import find_correlation_clusters
from engine.settings import Settings
from engine.stats.additive.basis import Factors
from engine.stats.additive.model import Model

RESCREENED_PAIRS = 300  # after a lead, the groups of this many leading pairs are screened again
TRIAL_ALPHA_SHARE = 0.2  # single features and groups answer one question in a trial, so they share one error rate
MAX_BLOCK_TESTS = 16  # pairs with a whole block that skip the screen, which sees only a few of its components


def run_group_tests(
    dataset: Dataset,
    search: SearchSpace,
    settings: Settings,
    factors: Factors,
    model: Model,
    confirmed_sets: Sequence[NDArray[np.integer]],
    workers: Workers,
) -> GroupFindings | None:
    """Test the pairs of groups within `search`; return None if there are none.

    `model` is the additive model. Each of `confirmed_sets` (members,) holds indices into `factors`.
    """
    if not settings.group_tests or search.named is not None:
        return None
    entries = ((settings.involving,) if settings.involving else settings.between), settings.against
    if settings.treatment:  # it is the left side, whichever side named it
        entries = (), tuple(name for side in entries for name in side if name != settings.treatment)
    find_clusters = partial(find_correlation_clusters, dataset.features, workers.slice_progress(0, 0.3))
    plan = plan_group_search(dataset, search, entries, find_clusters)
    if plan.is_empty:
        return None
    factor_rows = np.argsort(factors.order)

    @cache
    def build_terms(members: tuple[int, ...], kind: str) -> GroupTerms:
        workers.check_cancelled()
        return GroupTerms.build(factors, np.sort(factor_rows[list(members)]), align_signs=kind != "group")

    def get_terms(pair: Pair) -> tuple[GroupTerms, GroupTerms]:
        first, second = plan.groups[pair[0]], plan.groups[pair[1]]
        first_members, second_members = separate_members(first.members, second.members)
        return build_terms(first_members, first.kind), build_terms(second_members, second.kind)

    groups = [build_terms(group.members, group.kind) for group in plan.groups]
    components = Components.build(groups)
    model = add_group_effects(model, groups, components, factors.rank)
    for members in confirmed_sets:
        # An interaction that no pair of groups contains would otherwise be credited to groups that resemble it.
        if not plan.contains_set(factors.order[members].tolist()):
            model = add_feature_interaction(model, factors, members)

    screen = partial(screen_group_pairs, components=components, search=plan)
    screening = screen(model, groups=np.arange(len(groups)), workers=workers.slice_progress(0.3, 0.8))
    leading_groups = np.unique(screening.pairs[:RESCREENED_PAIRS])
    has_block = np.array([group.kind == "block" for group in plan.groups])[screening.pairs].any(axis=1)
    selection = StepwiseSelection(
        screening.pair_count,
        get_terms,
        partial(screen, groups=leading_groups, workers=workers.slice_progress(0.8, 0.8)),
        [(first, second) for first, second in screening.pairs[has_block][:MAX_BLOCK_TESTS].tolist()],
        TRIAL_ALPHA_SHARE if settings.treatment else 1.0,
    )
    selection.run(model, screening, workers.slice_progress(0.8, 1))
    verdicts = _sort_verdicts(selection.verdicts)
    scores = [
        both for pair, verdict in verdicts.items() for both in zip(get_terms(pair), verdict.test.weights, strict=True)
    ]
    weights = _tabulate_weights(scores, factors)
    owners = weights.pop("group")
    return GroupFindings(
        pd.DataFrame({"name": [group.name for group in plan.groups], "kind": [group.kind for group in plan.groups]}),
        _tabulate_rows(verdicts, screening, np.array(dataset.outcome.family.score_levels)),
        pd.DataFrame(_tabulate_weights([(terms, terms.signs) for terms in groups], factors)),
        pd.DataFrame({"row": owners // 2, "side": owners % 2} | weights),
        screening.pair_count,
    )


def _sort_verdicts(verdicts: Mapping[Pair, Verdict]) -> dict[Pair, Verdict]:
    def get_key(pair: Pair) -> tuple[float, bool, float, float]:
        verdict = verdicts[pair]
        is_open = verdict.step is None
        return (
            np.inf if verdict.step is None else verdict.step,
            not verdict.is_lead,
            verdict.q * is_open,
            verdict.test.log_p,
        )

    return {pair: verdicts[pair] for pair in sorted(verdicts, key=get_key)}


def _tabulate_weights(scores: Sequence[tuple[GroupTerms, Matrix]], factors: Factors) -> dict[str, NDArray]:
    """Return the columns of `GroupFindings.members`, in which `group` is the index into `scores`."""
    return {
        "group": np.repeat(np.arange(len(scores)), [len(weights) for _, weights in scores]),
        "feature": factors.order[np.concatenate([terms.features for terms, _ in scores])],
        "factor": np.concatenate([terms.factor_indices for terms, _ in scores]),
        "weight": np.concatenate([weights for _, weights in scores], dtype=float),
    }


def _tabulate_rows(verdicts: Mapping[Pair, Verdict], screening: Screening, levels: NDArray[np.intp]) -> pd.DataFrame:
    """Return `GroupFindings.rows`. As for features, a screened p is raised to the fraction that ranks as high."""
    tested, width = np.array(list(verdicts)), screening.pairs.max() + 1
    is_screened = ~np.isin(screening.pairs @ [width, 1], tested @ [width, 1])
    count = np.count_nonzero(is_screened)
    pairs = np.vstack([tested, screening.pairs[is_screened]])
    screened_p = np.maximum(
        np.exp(screening.log_p[is_screened]), (len(tested) + 1 + np.arange(count)) / screening.pair_count
    )
    results = list(verdicts.values())
    lead_rows = {verdict.step: row for row, verdict in enumerate(results) if verdict.is_lead}
    codes = [int(verdict.q > CONFIRMED_Q) if verdict.is_lead else 2 + (verdict.step is None) for verdict in results]
    leads = [-1 if verdict.is_lead else lead_rows.get(verdict.step, -1) for verdict in results]
    class_indices = np.append([verdict.test.class_index for verdict in results], screening.class_indices[is_screened])
    return pd.DataFrame(
        {
            "first": pairs[:, 0],
            "second": pairs[:, 1],
            "p": np.append(np.exp([verdict.test.log_p for verdict in results]), screened_p),
            "q": np.append([verdict.q for verdict in results], np.ones(count)),
            "full_test": np.arange(len(pairs)) < len(tested),
            "evidence": pd.array(VERDICTS, dtype="str").take(np.append(codes, np.full(count, 3))),
            "lead": np.append(leads, np.full(count, -1)),
            "level": levels[class_indices],
        },
        copy=False,
    )
