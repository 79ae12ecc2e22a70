"""The `modules` method on a whole data set."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.messages import Message, add_hint
from engine.methods.network.edges import MAX_EDGES, SearchedPairs
from engine.methods.network.result import ADJUSTED_CODE, AUC_CAVEAT, Module, Network
from engine.methods.network.selection import Selection, select_modules
from engine.methods.network.training_data import Cohort
from engine.methods.network.validation import OUTER_FOLDS, validate_panel
from engine.parallel import Workers
from engine.settings import Settings
from engine.stats.cross_validation import MIN_LIMITING_SUBJECTS, MIN_SUBJECTS, MIN_SUBJECTS_TEXT


def find_modules(dataset: Dataset, search: SearchSpace, settings: Settings, workers: Workers) -> Network:
    searched = SearchedPairs.from_search(search, dataset.features.names)
    cohort, positions = Cohort.from_dataset(dataset, searched.positions, settings.adjust_network), searched.positions
    fraction = 1 / (1 + OUTER_FOLDS * settings.validation_repeats)
    selection = select_modules(cohort, searched.runs, settings, workers.slice_progress(0, fraction))
    if not _has_enough_patients(dataset):
        selection = replace(selection, modules=[], panel=[])
    links, names = selection.links, pd.array(dataset.features.names, "str")

    order = np.arange(len(links.gains))
    order[: links.edge_count] = np.argsort(-links.gains[: links.edge_count], kind="stable")
    pairs, gains = np.sort(positions[links.pairs[order]], axis=1), links.gains[order]
    first, second = pairs[: links.edge_count].T
    information = np.full(len(names), np.nan)
    information[positions] = np.maximum(links.information, 0)

    found = tuple(_reindex_module(module, positions) for module in selection.modules)
    sizes = [len(module.members) for module in found]
    modules = pd.DataFrame(
        {
            "module": np.repeat(np.arange(1, len(found) + 1), sizes),
            "feature": names[[member for module in found for member in module.members]],
            "auc": np.repeat(np.array([module.auc for module in found], float), sizes),
            "selected": np.repeat(np.array([module in selection.panel for module in selection.modules], bool), sizes),
        }
    )
    return Network(
        edges=pd.DataFrame({"feature_1": names[first], "feature_2": names[second], "gain": gains[: len(first)]}),
        modules=modules,
        found=found,
        pairs=pairs,
        gains=gains,
        information=information,
        validation=validate_panel(dataset, search, settings, workers.slice_progress(fraction, 1))
        if settings.validation_repeats
        else None,
        why_empty="" if found else _explain_no_modules(dataset, selection, settings),
        notes=tuple(_create_notes(dataset, cohort, selection, settings)),
    )


def _reindex_module(module: Module, positions: NDArray[np.intp]) -> Module:
    links = tuple((int(positions[first]), int(positions[second])) for first, second in module.links)
    return Module(tuple(int(positions[member]) for member in module.members), links, module.auc)


def _create_notes(dataset: Dataset, cohort: Cohort, selection: Selection, settings: Settings) -> list[Message]:
    notes = []
    if cohort.adjustment:
        names = ", ".join(dataset.covariates.names)
        text = t"Links and modules are adjusted for {names}. The gain shown for a pair is its unadjusted value."
        notes.append(Message(ADJUSTED_CODE, text))
    elif len(dataset.covariates):
        notes.append(
            Message(
                "network_unadjusted",
                t"The network and the modules are not adjusted for {', '.join(dataset.covariates.names)}: a link or "
                t"module may only reflect them.",
            )
        )
    if settings.edge_rule == "gap":
        notes.append(
            Message(
                "gap_rule_untested",
                "The gap rule makes no check against chance: it finds links and modules in pure noise too.",
            )
        )
    elif selection.links.edge_count == MAX_EDGES:
        notes.append(Message("edges_limited", t"The network keeps only the {MAX_EDGES:,} clearest links."))
    if settings.panel_rule == "accuracy" and cohort.target.ordered:
        notes.append(
            Message("panel_chosen_by_error", "Modules were selected by error, not accuracy, as the outcome is ordered.")
        )
    if cohort.values.shape[1] < len(dataset.features):
        notes.append(
            Message(
                "modules_narrowed",
                t"Modules are made only of the {cohort.values.shape[1]:,} features in the narrowed search.",
            )
        )
    if selection.modules:
        notes.append(AUC_CAVEAT)
        notes += dataset.outcome.family.create_module_notes()
    else:
        notes.append(_explain_no_modules(dataset, selection, settings))
    return notes


def _has_enough_patients(dataset: Dataset) -> bool:
    limiting_count = dataset.outcome.family.count_limiting_subjects(dataset.patients)
    return limiting_count >= MIN_LIMITING_SUBJECTS and dataset.patient_count >= MIN_SUBJECTS


def _explain_no_modules(dataset: Dataset, selection: Selection, settings: Settings) -> Message:
    if not _has_enough_patients(dataset):
        return Message("no_modules", t"No module was found, as there are too few patients. {MIN_SUBJECTS_TEXT}")
    if not selection.below_filter:
        return Message(
            "no_modules",
            "No module was found: no feature, alone or with those it is linked to, stands out from chance.",
        )
    best_auc = selection.below_filter[0].auc
    cause = Message("no_modules", t"No module has an AUC above {settings.min_auc:g}; the best reaches {best_auc:.2f}.")
    return add_hint(cause, "A lower Module AUC in the settings would show weaker ones.")
