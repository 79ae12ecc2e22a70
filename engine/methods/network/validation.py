"""Outer cross-validation of the whole module search."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.cohort_folds import assign_cohort_folds
from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.errors import InputError
from engine.methods.network.classifier import HeldOutFolds, predict_with_panel
from engine.methods.network.edges import SearchedPairs
from engine.methods.network.result import Validation
from engine.methods.network.selection import select_modules
from engine.methods.network.training_data import Cohort
from engine.parallel import Progress, Workers
from engine.settings import Settings
from engine.stats.concordance import Concordance
from engine.stats.intervals import compute_auc_interval, compute_score_interval

METRIC_COLUMNS = ["metric", "estimate", "low", "high"]
OUTER_FOLDS = 10
MIN_PATIENTS = 6


@dataclass(frozen=True)
class _FixedStageProgress:
    """Reports all stages of a fold under one name."""

    progress: Progress
    stage: str

    def report(self, stage: str, fraction: float) -> None:
        self.progress.report(self.stage, fraction)

    def cancelled(self) -> bool:
        return self.progress.cancelled()


def validate_panel(dataset: Dataset, search: SearchSpace, settings: Settings, workers: Workers) -> Validation:
    """Run repeated cross-validation, with imputation, binning and selection redone on each training set."""
    if dataset.patient_count < MIN_PATIENTS:
        raise InputError(
            f"Validating the modules takes at least {MIN_PATIENTS} patients, and there are {dataset.patient_count}.",
            "Set the validation repeats to 0.",
        )
    searched = SearchedPairs.from_search(search, dataset.features.names)
    cohort, missing = (
        Cohort.from_dataset(dataset, searched.positions, settings.adjust_network),
        dataset.features.missing[:, searched.positions],
    )
    target = cohort.target
    folds = cohort.assign_folds(OUTER_FOLDS, settings.validation_repeats, np.random.default_rng([settings.seed, 1]))
    if (cohort_folds := assign_cohort_folds(dataset)) is not None:
        folds = cohort_folds[None]
    outer_folds = HeldOutFolds(target.labels, folds, dataset.outcome.cohorts)
    scores = np.zeros((*outer_folds.rows.shape, target.responses.shape[1]))
    label_frequencies = np.zeros((len(target.labels), len(target.names)))  # how often each label was predicted
    flagged = np.zeros((len(label_frequencies), len(target.contrasts)))  # how often positive at the balanced threshold
    chosen, sizes = np.zeros(len(searched.positions)), []
    for fold, (rows, present) in enumerate(zip(outer_folds.rows, outer_folds.present, strict=True)):
        stage = f"Validating the modules, fold {fold + 1} of {len(outer_folds.rows)}"
        part = replace(workers, progress=_FixedStageProgress(workers.progress, stage))
        part = part.slice_progress(fold / len(outer_folds.rows), (fold + 1) / len(outer_folds.rows))
        held_out = np.isin(np.arange(len(label_frequencies)), rows[present])
        training, test_values = part.slice_progress(0, 0).call(stage, partial(cohort.split, held_out, missing))
        selection = select_modules(training, searched.runs, settings, part)
        prediction = part.slice_progress(1, 1).call(
            stage, partial(predict_with_panel, training, selection.bins, selection.panel, test_values)
        )
        scores[fold, present] = prediction.scores
        label_frequencies[rows[present], prediction.labels] += 1 / len(folds)
        flagged[rows[present]] += prediction.flagged / len(folds)
        members = [member for module in selection.panel for member in module.members]
        chosen[members] += 1
        sizes.append(len(members))

    frequency = pd.DataFrame(
        {"feature": np.array(dataset.features.names, object)[searched.positions], "chosen": chosen / len(sizes)}
    )
    if (times := dataset.outcome.times) is None:
        aucs = outer_folds.compute_aucs(scores, target.contrasts)
        metrics = _compute_metrics(cohort, label_frequencies, flagged, aucs)
    else:
        rows, present = outer_folds.rows[outer_folds.present], outer_folds.present
        concordance = Concordance(
            times[rows],
            dataset.outcome.values[rows],
            dataset.outcome.select_rows(rows).split_folds(present.nonzero()[0]),
        )
        interval = concordance.compute_interval(scores[present, 0], cohort.subjects[rows])
        metrics = pd.DataFrame([("c_index", *interval)], columns=METRIC_COLUMNS)
    return Validation(
        metrics=metrics,
        frequency=frequency[chosen > 0].sort_values(["chosen", "feature"], ascending=[False, True], ignore_index=True),
        repeats=len(folds),
        folds=int(folds.max()) + 1,
        panel_sizes=tuple(sizes),
        baseline_accuracy=float(np.bincount(target.labels).max() / len(label_frequencies)),
        case=target.contrasts[0].name if len(target.contrasts) == 1 else None,
    )


def _compute_metrics(
    cohort: Cohort, label_frequencies: NDArray[np.float64], flagged: NDArray[np.float64], aucs: list[float]
) -> pd.DataFrame:
    """With several contrasts, estimates and bounds are means over them, which errs towards wide intervals."""
    labels = cohort.target.labels

    def compute_effective_size(mask: NDArray[np.bool_]) -> float:
        """Return Kish's effective sample size, treating a subject's samples as perfectly correlated."""
        sizes = np.bincount(cohort.subjects[mask])
        return float(sizes.sum() ** 2 / (sizes**2).sum())

    def estimate_proportion(values: NDArray[np.float64], mask: NDArray[np.bool_]) -> tuple[float, float, float]:
        count = compute_effective_size(mask)
        return compute_score_interval(values[mask].mean(), lambda truth: truth * (1 - truth) / count)

    metrics: dict[str, list[tuple[float, float, float]]] = {
        "accuracy": [
            estimate_proportion(label_frequencies[np.arange(len(labels)), labels], np.ones(len(labels), bool))
        ],
        "sensitivity": [],
        "specificity": [],
        "auc": [],
        "sensitivity_at_balanced_cut": [],
        "specificity_at_balanced_cut": [],
    }
    for contrast, flags, auc in zip(cohort.target.contrasts, flagged.T, aucs, strict=True):
        is_case, predicted_positive = contrast.is_positive(labels), label_frequencies[:, contrast.labels].sum(axis=1)
        if is_case.any() and not is_case.all():
            metrics["sensitivity"].append(estimate_proportion(predicted_positive, is_case))
            metrics["specificity"].append(estimate_proportion(1 - predicted_positive, ~is_case))
            metrics["auc"].append(
                compute_auc_interval(auc, compute_effective_size(is_case), compute_effective_size(~is_case))
            )
            metrics["sensitivity_at_balanced_cut"].append(estimate_proportion(flags, is_case))
            metrics["specificity_at_balanced_cut"].append(estimate_proportion(1 - flags, ~is_case))
    rows = [(name, *np.mean(estimates, axis=0)) for name, estimates in metrics.items()]
    return pd.DataFrame(rows, columns=METRIC_COLUMNS)
