"""The report's section and methods paragraph on prediction."""

from collections.abc import Iterator

from engine.data.cohort_folds import describe_cohort_folds
from engine.methods.prediction.formula import build_formula_table, describe_formula
from engine.methods.prediction.result import FULL, PANEL, Prediction, describe_validation
from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text, capitalise_first
from engine.reporting.formatting import format_number
from engine.reporting.references import References
from engine.results import Result
from engine.text import format_count

REFERENCES = {
    "guyon": "Guyon I, Weston J, Barnhill S, Vapnik V. Gene selection for cancer classification using support vector "
    "machines. Mach Learn. 2002;46:389–422. doi:10.1023/A:1012487302797",
    "vickers": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. Med "
    "Decis Making. 2006;26(6):565–574. doi:10.1177/0272989X06295361",
}


def build_opening(prediction: Prediction) -> Iterator[Block]:
    metrics = prediction.predictor.validation.format_metrics() if prediction.predictor else {}
    if prediction.panel_features and metrics.keys() >= {FULL, PANEL}:
        size = format_count(len(prediction.panel_features), "feature")
        text = f"In nested cross-validation the full model had {metrics[FULL]}, and a panel of {size} {metrics[PANEL]}."
        yield Text(text, lead="Prediction.")


def build_section(result: Result, prediction: Prediction) -> Iterator[Block]:
    yield Heading("Prediction")
    yield from map(Text, prediction.notes)
    if (predictor := prediction.predictor) is None:
        return
    rows = tuple(Row((capitalise_first(model), text)) for model, text in predictor.validation.format_metrics().items())
    yield Table(
        "Performance on held-out patients.", ("Model", "Performance"), "ll", rows, describe_validation(predictor)
    )
    yield Picture("prediction", "Held-out predictions. Bands and bars are pointwise 95% CIs.")
    if predictor.panel:
        terms = []
        # The stored table is not used, as it names the levels that `result.dataset` masks.
        for level, table in build_formula_table(predictor.panel, result.dataset).groupby("class", sort=False):
            terms += [Row((str(level),), strong=True)] if level else []
            terms += [Row((term, format_number(value, 5))) for _, term, value in table.itertuples(index=False)]
        caption = f"The formula of the panel of {format_count(len(prediction.panel_features), 'feature')}."
        yield Table(caption, ("Term", "Coefficient"), "lr", tuple(terms), describe_formula(result.dataset))


def describe_method(result: Result, prediction: Prediction, cite: References) -> Iterator[str]:
    if prediction.predictor is None:
        yield "No prediction model was fitted, as there were too few patients."
        return
    yield (
        "The full prediction model was a weighted mean of a lasso and a ridge regression on ranks, and a random "
        "forest. The regressions also had the products and non-linear terms that "
        "passed a Bonferroni-corrected score test. The panel was a "
        "ridge regression on the lasso's leading features, each winsorised and, if skewed, logged."
    )
    yield (
        "Screening, interaction selection, penalties, weights, calibration and the panel's size were all determined "
        f"within each of {prediction.predictor.fold_count} outer folds, by an inner cross-validation. Imputation and "
        "ranks, which do not use the outcome, were computed once."
    )
    if result.dataset.subjects is not None:
        yield "A patient's samples were kept in one fold."
    folds = prediction.predictor.validation.folds
    yield from describe_cohort_folds(
        result.dataset, folds if result.dataset.outcome.list_held_out_cohorts(folds) else None
    )
    yield f"The panel was compared with SVM-RFE {cite('guyon')} of the same size on the same folds."
    if result.dataset.outcome.family.create_response().is_ratio:
        yield f"Clinical utility was assessed by decision curves {cite('vickers')}."
    yield "The bands of the curves are from a bootstrap of the patients' held-out predictions."
