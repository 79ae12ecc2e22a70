from typing import ClassVar

import pandas as pd

from engine.methods.base import Method, ResultTable
from engine.reporting.blocks import Heading
from engine.reporting.method_report import MethodReport
from engine.storage.checks import require_consistent
from engine.storage.tables import create_table_codec

from .settings import VarianceSettings


class VarianceMethod(Method[pd.DataFrame]):
    name = "variance"
    codec = create_table_codec(texts="feature", numbers="variance")
    settings_section = VarianceSettings
    summary_key = "variance"
    tables: ClassVar = {"variances": ResultTable(("feature", "variance"), lambda output: output)}
    references: ClassVar = {"fisher": "Fisher RA. Trans R Soc Edinb. 1918;52:399–433."}

    def estimate_seconds(self, dataset, search, settings):
        return 0.01

    def run(self, result, workers):
        features = result.dataset.features
        variances = features.values.var(axis=0, ddof=result.settings.ddof)
        return result.with_output(self.name, pd.DataFrame({"feature": features.names, "variance": variances}))

    def check_output(self, output, result):
        require_consistent(len(output) == len(result.dataset.features), "the variances and the features")

    def build_report(self, output, context):
        def describe_method():
            yield f"Variances {context.cite('fisher')} used ddof {context.result.settings.ddof}."

        return MethodReport({"Variance": describe_method()}, section=[Heading("Feature variances")])

    def build_summary(self, output):
        return {"maximum": output["variance"].max()}

    def format_terminal_lines(self, output, result):
        return [f"Variances of {len(output)} features"]


METHOD = VarianceMethod()
