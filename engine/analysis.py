"""From a table and settings to a result."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from engine.data.search_space import MAX_ROWS, SearchSpace, build_search_space
from engine.data.study import Study
from engine.errors import InputError
from engine.examples import EXAMPLES
from engine.io.dataframes import create_study
from engine.messages import UNUSED_SETTING, Message
from engine.methods import REGISTRY, load_methods
from engine.methods.forest.scoring import score_trees
from engine.methods.forest.sklearn_models import read_model
from engine.methods.network.gain import interaction_gain
from engine.methods.network.layout import compute_layout
from engine.parallel import Progress, open_workers
from engine.preprocessing import prepare
from engine.results import Result
from engine.results.interactions import build_interaction_table, build_score_table, get_tested_members, merge_rows
from engine.settings import Settings


def analyze(
    table: pd.DataFrame | Study, outcome: str | None = None, *, progress: Progress | None = None, **settings: Any
) -> Result:
    """Analyse a table with a row per sample, or a study read from files. Keywords are the fields of `Settings`."""
    validated = Settings().replace_values(outcome=outcome, **settings)
    results = run_stages(table if isinstance(table, Study) else create_study(table), validated, progress)
    return deque(results, maxlen=1).pop()


def run_stages(study: Study, settings: Settings, progress: Progress | None = None) -> Iterator[Result]:
    """Yield the cumulative result after each method finishes."""
    with open_workers(settings.threads, progress) as workers:
        dataset = workers.slice_progress(0, 0).call("Preparing the table", partial(prepare, study, settings))
        del study  # if it is a copy of the caller's table, this frees it
        search = build_search_space(dataset.features, settings, dataset.group_members)
        methods = [
            method
            for method in load_methods()
            if (method.name in settings.methods or not REGISTRY[method.name].is_selectable)
            and method.is_applicable(dataset, settings)
        ]
        if not methods:
            raise InputError(
                f"None of the methods {', '.join(settings.methods)} applies to these data.", "Add another method."
            )
        seconds = np.cumsum([0, *(method.estimate_seconds(dataset, search, settings) for method in methods)])
        _, members, table = build_interaction_table(dataset.features.names, None, None, None, settings.order)
        result = Result(dataset, settings, search, table, members, method_notes=_list_unused_settings(settings))
        for method, (start, stop) in zip(methods, pairwise(seconds / seconds[-1]), strict=True):
            result = method.run(result, workers.slice_progress(start, stop))
            yield result
        workers.progress.report("Done", 1.0)


def score_forest(
    model: Any, shuffles: int = 0, *, order: int = 2, scaled: bool = True, seed: int = 0, threads: int | None = None
) -> pd.DataFrame:
    """Score a fitted scikit-learn tree, forest or boosting model: every pair, best first, up to a million rows."""
    settings = Settings().replace_values(shuffles=shuffles, order=order, scaled=scaled, seed=seed, threads=threads)
    trees, names = read_model(model)
    search = SearchSpace.from_feature_count(len(names))
    required_sets = get_tested_members(None, order)
    if search.pair_count <= MAX_ROWS:
        required_sets = np.column_stack(np.triu_indices(len(names), 1)).astype(np.int32)
    with open_workers(threads) as workers:
        scores = score_trees(trees, search, settings, required_sets, workers)
    _, members, rows = merge_rows(None, scores, order)
    return build_score_table(names, members, scores, rows)


def warm_up(progress: Progress | None = None) -> None:
    """Load or compile the numba kernels ahead of the first analysis."""
    example = EXAMPLES["hay-fever"]
    analyze(example.load(), example.outcome, trees=20, progress=progress)
    analyze(example.load(), example.outcome, methods=["forest"], model="boosting", trees=2, progress=progress)
    analyze(example.load(), example.outcome, methods=["lasso"], group_by="correlation", progress=progress)
    interaction_gain(np.eye(3), [0, 1, 2])  # more than two classes have a kernel of their own
    with open_workers(1, progress) as workers:
        compute_layout(3, np.array([[0, 1], [1, 2]]), 1.0, workers)


def _list_unused_settings(settings: Settings) -> tuple[Message, ...]:
    return tuple(
        Message(UNUSED_SETTING, t"“{field.title}” had no effect, as the {method.name} method did not run.")
        for method in load_methods()
        if method.settings_section and method.name not in settings.methods
        for name, field in method.settings_section.model_fields.items()
        if getattr(settings, name) != field.default
    )
