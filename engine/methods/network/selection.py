"""The whole search on one cohort: bins, edges, modules, panel. Validation repeats exactly this in each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.methods.network.binning import Bins, bin_columns
from engine.methods.network.classifier import InnerFolds
from engine.methods.network.edges import Links, select_edges_by_gap, select_edges_by_permutation
from engine.methods.network.module_search import grow_modules
from engine.methods.network.permutation_test import find_informative_features
from engine.methods.network.result import Module
from engine.methods.network.training_data import Cohort
from engine.parallel import Workers
from engine.settings import Settings

STAGE = "Selecting modules"
PANEL_CANDIDATES = 100  # the best modules, which the forward search tries
QUICK_FIT_ROWS = 10_000  # of all folds together


@dataclass(frozen=True, eq=False)
class Selection:
    bins: Bins
    links: Links
    modules: list[Module]  # past the AUC filter, alone or else together; best first
    panel: list[Module]
    below_filter: list[Module]  # significant, but below the AUC filter; best first


def bin_features(cohort: Cohort, settings: Settings) -> Bins:
    return bin_columns(cohort.values, settings.bins, settings.binning == "width", cohort.categorical)


def select_modules(cohort: Cohort, runs: NDArray[np.intp], settings: Settings, workers: Workers) -> Selection:
    bins = workers.slice_progress(0, 0.02).call("Sorting features into bins", lambda: bin_features(cohort, settings))
    if settings.edge_rule == "gap":
        links = select_edges_by_gap(cohort, bins, runs, workers.slice_progress(0.02, 0.3))
        allows_singleton, start = np.ones(len(links.information), bool), 0.3
    else:
        for_pairs, for_singles = np.random.default_rng(settings.seed).spawn(2)
        links = select_edges_by_permutation(cohort, bins, runs, for_pairs, workers.slice_progress(0.02, 0.8))
        allows_singleton, start = (
            find_informative_features(cohort, for_singles, workers.slice_progress(0.8, 0.85)),
            0.85,
        )

    folds = InnerFolds(cohort, bins, settings.seed)

    def compute_auc(module: Module) -> float:
        growing = workers.slice_progress(start, 0.95).slice_progress(progress_fraction, progress_fraction)
        return _run_fit(folds, growing, "Growing modules", partial(folds.compute_module_auc, module))

    modules, progress_fraction = [], 0.0
    for module, fraction in grow_modules(links, allows_singleton, compute_auc, settings.panel_size):
        modules.append(module)
        progress_fraction = fraction
    modules.sort(key=lambda module: (-module.auc, -links.information[module.members[0]], module.members))
    retained = [module for module in modules if module.auc > settings.min_auc]
    panel = choose_panel(retained, folds, settings, workers.slice_progress(0.95, 1))
    if modules and not retained and settings.edge_rule != "gap":
        # Significant modules that are each too weak may pass the filter together.
        panel = choose_panel(modules, folds, settings, workers.slice_progress(0.95, 1))
        auc = _run_fit(folds, workers.slice_progress(1, 1), STAGE, partial(folds.compute_panel_auc, panel))
        if auc > settings.min_auc:
            return Selection(bins, links, panel, panel, [module for module in modules if module not in panel])
        panel = []
    return Selection(bins, links, retained, panel, modules[len(retained) :])


def choose_panel(modules: list[Module], folds: InnerFolds, settings: Settings, workers: Workers) -> list[Module]:
    """Select forwards from `modules`, best first, each one that improves the inner cross-validation objective."""
    panel: list[Module] = []
    terms: list[NDArray[np.float64]] = []
    best = (-np.inf, -np.inf)
    candidates, by_accuracy = modules[:PANEL_CANDIDATES], settings.panel_rule == "accuracy"
    for index, module in enumerate(candidates):
        if sum(len(chosen.members) for chosen in (*panel, module)) > settings.panel_size:
            continue
        trial = [*terms, folds.build_terms(module)]
        step = workers.slice_progress(index / len(candidates), (index + 1) / len(candidates))
        objective = _run_fit(folds, step, STAGE, partial(folds.compute_objective, np.hstack(trial), by_accuracy))
        if objective > best:
            panel, terms, best = [*panel, module], trial, objective
    return panel


def _run_fit[Output](folds: InnerFolds, workers: Workers, stage: str, job: Callable[[], Output]) -> Output:
    """Run `job`: in the thread pool if it is large, so that cancellation need not wait, and otherwise inline."""
    if folds.rows.size > QUICK_FIT_ROWS:
        return workers.call(stage, job)
    workers.report(stage, 0.0)
    return job()
