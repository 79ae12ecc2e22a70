"""Prediction as a registered method."""

from typing import Any, ClassVar

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.messages import Message
from engine.methods.base import Method, ResultTable
from engine.methods.prediction import report
from engine.methods.prediction.consistency import check_predictor
from engine.methods.prediction.formula import FORMULA_COLUMNS
from engine.methods.prediction.result import FULL, PERFORMANCE_COLUMNS, Prediction
from engine.methods.prediction.schema import PREDICTION
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.storage.checks import are_all_known, require_consistent


class PredictionMethod(Method[Prediction]):
    name = "prediction"
    codec = PREDICTION
    summary_key = "prediction"
    tables: ClassVar = {
        "prediction_performance": ResultTable(PERFORMANCE_COLUMNS, lambda prediction: prediction.performance),
        "panel_formula": ResultTable(FORMULA_COLUMNS, lambda prediction: prediction.formula),
    }
    references = report.REFERENCES

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        sample_count, feature_count = dataset.features.values.shape
        return 0.3 + 2e-6 * sample_count * min(feature_count, 600) + 1e-4 * feature_count

    def run(self, result: Result, workers: Workers) -> Result:
        from engine.methods.prediction.training import train_models  # opening a project must not load the solver

        return result.with_output(self.name, train_models(result.dataset, result.settings.seed, workers))

    def check_output(self, prediction: Prediction, result: Result) -> None:
        require_consistent(
            are_all_known([prediction.panel_features], set(result.dataset.features.names)), "the panel and the features"
        )
        require_consistent(bool(prediction.predictor or prediction.notes), "the prediction and its notes")
        if prediction.predictor:
            check_predictor(prediction.predictor, result.dataset)

    def build_report(self, prediction: Prediction, context: ReportContext) -> MethodReport:
        return MethodReport(
            {"Prediction": report.describe_method(context.result, prediction, context.cite)},
            opening=report.build_opening(prediction),
            section=report.build_section(context.result, prediction),
            secondary_features={"In the prediction panel": prediction.panel_features},
            covered_codes=[note.code for note in prediction.notes],
        )

    def build_summary(self, prediction: Prediction) -> Any:
        return prediction.build_summary()

    def get_notes(self, prediction: Prediction) -> tuple[Message, ...]:
        return prediction.notes

    def format_headline(self, prediction: Prediction, result: Result, cohort: str) -> str | None:
        metric = prediction.predictor and prediction.predictor.validation.format_metrics().get(FULL)
        return f"Cross-validated {metric} in {cohort}; no interaction was tested" if metric else None

    def format_terminal_lines(self, prediction: Prediction, result: Result) -> list[str]:
        if prediction.predictor is None:
            return []
        lines = prediction.predictor.validation.format_lines()
        lines += [f"The panel: {', '.join(prediction.panel_features)}"] if prediction.panel_features else []
        return ["Prediction, in nested cross-validation", *(f"  {line}" for line in lines)]


METHOD = PredictionMethod()
