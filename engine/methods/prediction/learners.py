"""Everything that is fitted to one set of training samples, for every value of its tuning parameter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from engine.lasso.solver import Problem, solve_path
from engine.methods.prediction.interactions import select_curves, select_interactions
from engine.methods.prediction.links import Link
from engine.methods.prediction.models import Forest, Formula, evaluate_products
from engine.methods.prediction.terms import Encoding, Kind, Singles, Terms, create_constant_terms
from engine.parallel import check_job_cancelled
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.trees.binning import BINS
from engine.stats.trees.grower import BOOTSTRAP, LEAF, BinnedFeatures, TreeParameters, grow_trees

MAX_SCREENED_ROWS = 600  # of the encoding; a wider table keeps those with the largest marginal scores
MAX_INTERACTION_ROWS = 200
MAX_INTERACTION_SAMPLES = 3000
LAMBDAS = np.geomspace(3.2, 0.28, 8)  # in standard errors of a score, so that one grid suits any sample size
RESIDUAL_STEP = 1  # of LAMBDAS: the fit against which interactions are tested
LASSO_TOLERANCE = 1e-2
RIDGE_PENALTIES = np.array([8.0, 2.0, 0.4])  # times the number of terms, in units of the information in a sample
LASSO_RANKING, RIDGE_RANKING = 0, 1  # the ridge regression keeps correlated features, whose mean is more stable
PANEL_DESIGNS = (
    *((LASSO_RANKING, size) for size in (1, 2, 3, 5, 10, 20)),
    *((RIDGE_RANKING, size) for size in (5, 10, 20)),
)
PANEL_PENALTY = 30.0  # on standardised terms
COVARIATE_PENALTY = 0.5
LEAF_SIZE = 3
LEADING_FRACTION, MIN_LEADING_ROWS = 0.25, 20  # half of the trees see only the rows that the regressions rank highest
MAX_TREE_SAMPLES = 4000
MIN_TREES, MAX_TREES, SAMPLES_PER_FOREST = 100, 500, 500_000


@dataclass(frozen=True, eq=False)
class TrainingData:
    values: Floats  # (columns, samples): the features, then the covariates
    feature_count: int
    encoding: Encoding
    link: Link
    subjects: Indices
    panel_designs: tuple[tuple[int, int], ...]  # those of PANEL_DESIGNS, a ranking and a size, that the cohort supports
    seed: int

    @property
    def panel_sizes(self) -> list[int]:
        return [size for _, size in self.panel_designs]

    @property
    def is_covariate(self) -> NDArray[np.bool_]:
        """The mask of the covariates' rows in `encoding`."""
        return self.encoding.table.columns >= self.feature_count


class Candidates(NamedTuple):
    """The predictors (candidates, samples, outputs) of each learner."""

    lasso: Floats
    ridge: Floats
    forest: Floats
    panel: Floats
    covariates: Floats


@dataclass(frozen=True, eq=False)
class Learners:
    rows: Indices  # of the encoding
    products: Terms  # (products, 2)
    lasso: Floats  # (LAMBDAS, 1 + rows + products, outputs), the intercept first
    ridge: Floats  # likewise, for RIDGE_PENALTIES
    forests: tuple[Forest, ...]
    panels: tuple[Formula, ...]  # for `TrainingData.panel_designs`
    covariates: Formula

    def predict(self, data: TrainingData, samples: Indices) -> Candidates:
        values, ranks = data.values[:, samples], data.encoding.ranks[self.rows][:, samples]
        design = np.vstack([np.ones(len(samples)), ranks, evaluate_products(self.products, values)]).T
        bins = data.encoding.table.select_rows(self.rows).assign_bins(ranks, BINS)
        means = np.column_stack([forest.predict(bins) for forest in self.forests])
        return Candidates(
            design @ self.lasso,
            design @ self.ridge,
            data.link.convert_forest_mean(means)[None],
            np.array([panel.predict(values) for panel in self.panels]),
            self.covariates.predict(values)[None],
        )


def fit_learners(data: TrainingData, samples: Indices, tree_fraction: float = 1.0) -> Learners:
    """Fit to the training `samples`; no other sample's outcome is read. `tree_fraction` scales the forest's size."""
    link, encoding, values = data.link.select_rows(samples), data.encoding, data.values[:, samples]
    covariates = _fit_covariates(link, _pair_with_constant(encoding.terms[data.is_covariate]), values)
    rows = screen_rows(data, samples, _compute_residuals(link, covariates.predict(values)))
    ranks, is_covariate = encoding.ranks[rows][:, samples], data.is_covariate[rows]
    subject_count = len(np.unique(data.subjects[samples]))
    lambdas = LAMBDAS * link.targets.std(axis=1).mean() / np.sqrt(subject_count)

    (additive,) = _solve_lasso(link, ranks, is_covariate, lambdas[[RESIDUAL_STEP]])
    residuals = _compute_residuals(link, ranks.T @ additive[1:] + additive[0])
    products = _select_products(data, rows[:MAX_INTERACTION_ROWS], samples, residuals)
    design = np.vstack([ranks, evaluate_products(products, values)], dtype=np.float32)
    is_covariate = np.append(is_covariate, np.zeros(len(products), bool))
    lasso = _solve_lasso(link, design, is_covariate, lambdas)

    if (is_baseline := ~_find_feature_terms(data, products).any(axis=1)).any():
        # Or the features would get the credit for the covariates' own curves and interactions.
        covariates = _fit_covariates(link, np.concatenate([covariates.terms, products[is_baseline]]), values)
    terms = np.concatenate([_pair_with_constant(encoding.terms[rows]), products])
    bins = encoding.table.select_rows(rows).assign_bins(ranks, BINS)
    covariates = covariates.rescale(*link.calibrate_jointly(covariates.predict(values)))
    ridge = _solve_ridge(link, design, is_covariate)
    importance = np.array([_compute_importance(path[:, 1:] * ~is_covariate[:, None]) for path in (lasso, ridge[:1])])
    priority = np.where(is_covariate, np.inf, importance.sum(axis=0))[: len(rows)]
    forests = _grow_forests(link, bins, np.argsort(-priority, kind="stable"), data.seed, tree_fraction)
    return Learners(
        rows, products, lasso, ridge, forests, _fit_panels(data, link, terms, values, importance), covariates
    )


def _select_products(data: TrainingData, rows: Indices, samples: Indices, residuals: Floats) -> Terms:
    """Return the significant terms (products, 2) of the encoding's `rows`; `residuals` is (outputs, samples)."""
    encoding, tested = (
        data.encoding,
        np.random.default_rng(data.seed).permutation(len(samples))[:MAX_INTERACTION_SAMPLES],
    )
    samples, residuals = samples[tested], residuals[:, tested]
    values, design_effect = data.values[:, samples], len(samples) / len(np.unique(data.subjects[samples]))
    row_by_column = np.full(len(values), -1)
    row_by_column[encoding.table.columns[rows]] = rows
    shapes = encoding.shapes[row_by_column[encoding.shapes["column"]] >= 0]
    ranks = encoding.ranks[row_by_column[shapes["column"]]][:, samples]
    curves = select_curves(shapes, ranks, values, residuals, design_effect)
    factors = np.append(encoding.terms[rows], shapes[shapes["kind"] == Kind.INDICATOR])
    return np.concatenate([_pair_with_constant(curves), select_interactions(factors, values, residuals, design_effect)])


def _compute_importance(path: Floats) -> Floats:
    """Return each term's weight (terms,), at most 1, along a `path` of coefficients (steps, terms, outputs)."""
    sizes = np.abs(path).sum(axis=2)
    importance = (sizes / np.maximum(np.linalg.norm(sizes, axis=1, keepdims=True), 1e-12)).sum(axis=0)
    return importance / max(importance.max(), 1e-12)


def screen_rows(data: TrainingData, samples: Indices, residuals: Floats) -> Indices:
    """Return the covariates' rows of the encoding, then those most correlated with `residuals` (outputs, samples)."""
    padded = np.zeros((data.values.shape[1], len(residuals)), np.float32)
    padded[samples] = (residuals - residuals.mean(axis=1, keepdims=True)).T
    strength = np.where(data.is_covariate, np.inf, np.abs(data.encoding.ranks @ padded).max(axis=1))
    return np.argsort(-strength, kind="stable")[: MAX_SCREENED_ROWS + data.is_covariate.sum()]


def _compute_residuals(link: Link, predictor: Floats) -> Floats:
    return np.array([link.evaluate_loss(column, output)[1] for output, column in enumerate(predictor.T)])


def _pair_with_constant(terms: Terms) -> Terms:
    return np.column_stack([terms, create_constant_terms(len(terms))])


def _fit_formula(link: Link, terms: Terms, design: Floats, penalty: Floats | float) -> Formula:
    fits = np.column_stack([link.fit_regression(design, output, penalty) for output in range(link.output_count)])
    return Formula(terms, fits[1:], fits[0])


def _fit_covariates(link: Link, terms: Terms, values: Floats) -> Formula:
    return _fit_formula(link, terms, evaluate_products(terms, values), COVARIATE_PENALTY)


def _find_feature_terms(data: TrainingData, terms: Terms) -> NDArray[np.bool_]:
    return (terms["kind"] != Kind.CONSTANT) & (terms["column"] < data.feature_count)


def _solve_lasso(link: Link, design: Singles, is_covariate: NDArray[np.bool_], lambdas: Floats) -> Floats:
    family = link.reference.family
    problem = Problem(
        design.T,
        link.lasso_target,
        [np.flatnonzero(~is_covariate)],
        1.0,
        loss=family.lasso_loss,
        unpenalised=np.flatnonzero(is_covariate),
        classes=len(family.output_levels) or None,
    )
    path = solve_path(problem, lambdas, tolerance=LASSO_TOLERANCE, check=check_job_cancelled)
    return np.concatenate([path.intercepts[..., None], path.coefficients], axis=2).swapaxes(1, 2)


def _solve_ridge(link: Link, design: Singles, is_covariate: NDArray[np.bool_]) -> Floats:
    """Fit `link.targets` by least squares. Calibration later converts the result to the scale of the link."""
    means, target_means = design.mean(axis=1), link.targets.mean(axis=1)
    centred = design - means[:, None]
    gram = (centred @ centred.T).astype(float)
    scores = centred @ (link.targets.T - target_means).astype(np.float32)
    path = []
    for penalty in RIDGE_PENALTIES * len(design):
        penalized = gram + np.diag(np.where(is_covariate, COVARIATE_PENALTY, penalty))
        coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(penalized, check_finite=False), scores)
        path.append(np.vstack([-means @ coefficients, coefficients]))
    return np.array(path) / np.maximum(link.targets.var(axis=1), 1e-3)


def _grow_forests(
    link: Link, bins: NDArray[np.uint8], order: Indices, seed: int, tree_fraction: float
) -> tuple[Forest, ...]:
    """Return a forest for each output. `order` lists the rows of `bins` (rows, samples), the most important first."""
    sample_count = bins.shape[1]
    tree_count = np.clip(SAMPLES_PER_FOREST // sample_count, MIN_TREES, MAX_TREES) * tree_fraction
    seeds = np.random.SeedSequence(seed).generate_state(int(tree_count / link.output_count**0.5) + 1, np.uint64)
    fraction = MAX_TREE_SAMPLES / sample_count if sample_count > 2 * MAX_TREE_SAMPLES else BOOTSTRAP
    leaf_size = max(LEAF_SIZE if link.has_complete_labels else 5, min(sample_count, MAX_TREE_SAMPLES) // 300)
    parameters = TreeParameters(0, leaf_size, subsample_fraction=fraction)
    subsets = order, order[: max(MIN_LEADING_ROWS, int(LEADING_FRACTION * len(order)))]
    halves = [
        (rows, BinnedFeatures.from_bins(bins[rows]), part)
        for rows, part in zip(subsets, np.array_split(seeds, 2), strict=True)
    ]

    def grow_half(target: Floats, rows: Indices, features: BinnedFeatures, seeds: NDArray) -> tuple[NDArray, ...]:
        check_job_cancelled()
        nodes = grow_trees(features, target, parameters, seeds)
        return np.append(rows, LEAF).astype(np.int32)[nodes.feature], nodes.cut, nodes.value.astype(np.float32)

    return tuple(
        Forest(*map(np.concatenate, zip(*(grow_half(target, *half) for half in halves), strict=True)))
        for target in link.targets
    )


def _fit_panels(
    data: TrainingData, link: Link, terms: Terms, values: Floats, importance: Floats
) -> tuple[Formula, ...]:
    """Refit the leading `terms` (terms, 2) for each panel design. `importance` is (rankings, terms)."""
    is_feature = _find_feature_terms(data, terms)
    members = [set(pair) - {-1} for pair in np.where(is_feature, terms["column"], -1).tolist()]
    is_covariate = ~is_feature.any(axis=1)
    orders = [np.argsort(-row, kind="stable")[: np.count_nonzero(row)].tolist() for row in importance * ~is_covariate]
    panels = []
    for ranking, size in data.panel_designs:
        selected, features = np.flatnonzero(is_covariate).tolist(), set[int]()
        for index in orders[ranking]:
            if len(features) + len(members[index] - features) <= size:
                features |= members[index]
                selected.append(index)
        penalty = np.where(is_covariate[selected], COVARIATE_PENALTY, PANEL_PENALTY)
        panels.append(_fit_formula(link, terms[selected], evaluate_products(terms[selected], values), penalty))
    return tuple(panels)
