"""The ROC curves of a module, and principal components for it and for all features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.methods.network.classifier import MAX_LEVELS, InnerFolds
from engine.methods.network.result import Module
from engine.methods.network.selection import bin_features
from engine.methods.network.training_data import MAX_GRADES, Cohort, Target
from engine.outcomes import Outcome
from engine.parallel import Workers
from engine.settings import Settings
from engine.stats.ranks import compute_mid_ranks

SUBSPACE_DIMENSION = 12  # of the subspace iteration; only the first two components are returned
MAX_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class Components:
    points: NDArray[np.float64]  # samples x 2
    explained_variance_ratio: NDArray[np.float64]  # shape (2,); the second is 0 if the features have rank 1


def assign_plot_groups(outcome: Outcome) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """Return each sample's plot group and the group names. More than MAX_GRADES grades are grouped in tertiles."""
    target = Target(*outcome.family.create_class_labels())
    if not target.ordered or len(target.names) <= MAX_GRADES:
        return target.labels, target.names
    tertiles = [np.unique(target.labels[target.classes == tertile]) for tertile in range(target.classes.max() + 1)]
    return target.classes, tuple(
        " to ".join(target.names[k] for k in np.unique(grades[[0, -1]])) for grades in tertiles
    )


def compute_roc_curves(dataset: Dataset, module: Module, settings: Settings) -> dict[str, NDArray[np.float64]]:
    """For each level or cut of the outcome, rows of false positive rate and sensitivity.

    The folds are those that chose the module, so the mean area is about its AUC, and just as optimistic.
    """
    cohort = Cohort.from_dataset(dataset, np.array(module.members), settings.adjust_network)
    get_index = module.members.index
    reindexed = Module(
        tuple(range(len(module.members))), tuple((get_index(one), get_index(other)) for one, other in module.links)
    )
    folds = InnerFolds(cohort, bin_features(cohort, settings), settings.seed)
    scores = folds.predict_scores(folds.build_terms(reindexed))
    curves = {contrast.name: folds.compute_roc_curve(scores, contrast) for contrast in cohort.target.contrasts}
    return {name: curve for name, curve in curves.items() if curve[-1].all()}


def compute_principal_components(dataset: Dataset, members: Sequence[int], workers: Workers) -> Components:
    """Return the first two principal components of the features `members`, equally weighted.

    Features are rank-transformed, as in the classifier, so that outliers do not dominate.
    """
    rows = []
    for member in sorted(members, key=dataset.features.names.__getitem__):
        workers.check_cancelled()
        values = dataset.features.values[:, member]
        if member in dataset.features.levels:
            terms = (values == np.argsort(-np.bincount(values.astype(np.intp)))[:MAX_LEVELS, None]).astype(np.float64)
        else:
            terms = compute_mid_ranks(values)[None, :]
        terms -= terms.mean(axis=1, keepdims=True)
        rows.append((terms / np.linalg.norm(terms)).astype(np.float32))
    table = np.concatenate(rows)

    # Subspace iteration: linear in the size of the table, cancellable, and without the import of scikit-learn.
    basis = np.random.default_rng(0).standard_normal((table.shape[1], min(SUBSPACE_DIMENSION, len(table))), np.float32)
    variances = np.zeros(2)
    for _ in range(MAX_ITERATIONS):
        workers.check_cancelled()
        basis = np.linalg.qr(table.T @ (table @ basis))[0]
        projected = (table @ basis).astype(np.float64)
        eigenvalues, eigenvectors = np.linalg.eigh(projected.T @ projected)
        previous, variances = variances, np.append(eigenvalues[::-1], 0.0)[:2]
        if np.abs(variances - previous).max() < 1e-6 * variances[0]:
            break
    variances[variances < 1e-5 * variances[0]] = 0.0
    eigenvectors = np.column_stack([eigenvectors[:, ::-1], np.zeros(len(eigenvectors))])[:, :2]
    loadings = projected @ eigenvectors
    signs = np.where(loadings[np.abs(loadings).round(4).argmax(axis=0), [0, 1]] < 0, -1, 1)
    return Components(basis @ eigenvectors * signs * np.sqrt(variances * table.shape[1]), variances / len(members))
