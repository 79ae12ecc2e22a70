"""The network and its modules as a registered method."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.methods.base import Method, ResultTable
from engine.methods.network import report
from engine.methods.network.graph import write_network
from engine.methods.network.method import find_modules
from engine.methods.network.result import AUC_CAVEAT, Network
from engine.methods.network.schema import NETWORK
from engine.methods.network.settings import ModuleSettings
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.storage.checks import are_all_known, are_in_range, require_consistent
from engine.text import format_count


def _write_graph(result: Result, path: Path) -> None:
    assert result.network is not None
    write_network(result.network, result.dataset, result.confirmed_pairs, path)


class NetworkMethod(Method[Network]):
    name = "modules"
    codec = NETWORK
    settings_section = ModuleSettings
    summary_key = "network"
    tables: ClassVar = {
        "edges": ResultTable(("feature_1", "feature_2", "gain"), lambda network: network.edges),
        "modules": ResultTable(("module", "feature", "auc", "selected"), lambda network: network.modules),
    }
    detail_table_names = ("panel_validation", "panel_frequency")
    file_writers: ClassVar = {"network.graphml": _write_graph}
    references = report.REFERENCES

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        return (0.3 + 2e-10 * len(dataset.samples) * search.pair_count) * (1 + 10 * settings.validation_repeats)

    def run(self, result: Result, workers: Workers) -> Result:
        network = find_modules(result.dataset, result.search, result.settings, workers)
        return result.with_output(self.name, network, network.notes)

    def check_output(self, network: Network, result: Result) -> None:
        features = result.dataset.features.names
        edges, count = network.edges, len(features)
        named = [column.to_list() for column in (edges["feature_1"], edges["feature_2"], network.modules["feature"])]
        members = [member for module in network.found for member in chain(module.members, *module.links)]
        require_consistent(
            are_all_known(named, set(features)) and are_in_range(members, count), "the network and the features"
        )
        require_consistent(
            len(network.information) == count and are_in_range(network.pairs, count), "the links and the features"
        )
        require_consistent(
            network.pairs.shape == (len(network.gains), 2) and len(edges) <= len(network.gains), "the links and gains"
        )
        require_consistent(are_in_range(network.modules["module"], len(network.found) + 1, 1), "the modules")

    def build_report(self, network: Network, context: ReportContext) -> MethodReport:
        return MethodReport(
            {"Network and modules": report.describe_method(context.result, network, context.cite)},
            section=report.build_section(context.result, network),
            features={"Selected by the network search": network.panel},
            covered_codes=(AUC_CAVEAT.code, "no_modules"),
        )

    def build_summary(self, network: Network) -> Any:
        return network.build_summary()

    def build_detail_tables(self, network: Network) -> Mapping[str, pd.DataFrame]:
        validation = network.validation
        return {"panel_validation": validation.metrics, "panel_frequency": validation.frequency} if validation else {}

    build_comparison_tables = build_detail_tables

    def format_headline(self, network: Network, result: Result, cohort: str) -> str:
        return f"{format_count(len(network.edges), 'candidate link')} in {cohort}; none has been tested"

    def format_terminal_lines(self, network: Network, result: Result) -> list[str]:
        panel = ", ".join(network.panel) or network.why_empty
        validation = network.validation.format_lines() if network.validation else []
        return ["Selected by the network search", *(f"  {line}" for line in (panel, *validation))]


METHOD = NetworkMethod()
