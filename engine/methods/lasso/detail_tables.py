"""The lasso's path, scaling and resampling as tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from engine.methods.lasso.result import Lasso


def iterate_detail_tables(lasso: Lasso) -> Iterator[tuple[str, pd.DataFrame]]:
    classes, groups = pd.array(lasso.classes or ("",), "str"), pd.array(lasso.group_names, "str")
    values = lasso.unpenalised[lasso.chosen]
    terms, outputs = np.indices(values.shape).reshape(2, -1)
    covariates = lasso.unpenalised_terms.iloc[terms].drop(columns="floor")
    yield "lasso_covariates", covariates.assign(**{"class": classes[outputs], "coefficient": values.ravel()})
    yield "lasso_scaling", lasso.terms

    step_indices = np.arange(len(lasso.lambdas))
    lambdas = {"lambda": lasso.lambdas, "chosen": step_indices == lasso.chosen, "converged": lasso.converged}
    lambdas["groups_kept"] = np.count_nonzero(lasso.norm_path[1], axis=1)
    if curve := lasso.curve:
        lambdas |= {f"held-out {curve.measure}": curve.error, "standard_error": curve.standard_error}
    yield "lasso_lambdas", pd.DataFrame(lambdas)

    steps, active, outputs = np.nonzero(lasso.path)
    slots = lasso.active[active]
    selected_terms = lasso.terms.iloc[lasso.slot_terms[slots]]
    path = {"lambda": lasso.lambdas[steps], "group": groups[lasso.slot_groups[slots]]}
    path |= {
        "feature": selected_terms["feature"].array,
        "level": selected_terms["level"].array,
        "class": classes[outputs],
    }
    yield "lasso_path", pd.DataFrame(path | {"coefficient": lasso.path[steps, active, outputs]})

    if stability := lasso.stability:
        steps, chosen = np.nonzero(stability.counts)
        frequency = stability.counts[steps, chosen] / stability.resamples
        rows = {"lambda": lasso.lambdas[steps], "group": groups[chosen], "frequency": frequency}
        yield "lasso_resampling", pd.DataFrame(rows)
