from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.identifiers import are_personal_ids
from engine.data.search_space import NO_MEMBER, SearchSpace
from engine.data.study import Study
from engine.messages import REDACTED, Message
from engine.methods import load_methods
from engine.methods.evidence.groups.result import POST_HOC, GroupFindings
from engine.methods.evidence.result import Findings
from engine.methods.lasso.result import Lasso
from engine.methods.network.result import Network
from engine.methods.prediction.result import Prediction
from engine.settings import Settings
from engine.text import format_count

if TYPE_CHECKING:
    from engine.methods.base import Method
    from engine.methods.prediction.application import NewPredictions

ALWAYS_SHOWN = 20  # the best rows by evidence, which no score threshold hides
FALLBACK_ROW_COUNT = 10  # shown if nothing passes the threshold


@dataclass(frozen=True, eq=False)
class Result:
    """Row i of `interactions`, of `members` and of `findings.rows` is the same set; untested sets come after those."""

    dataset: Dataset
    settings: Settings
    search: SearchSpace
    interactions: pd.DataFrame
    members: NDArray[np.int32]  # indices into `dataset.features`, ascending, padded with NO_MEMBER
    outputs: Mapping[str, Any] = field(default_factory=dict)  # of the methods that have ended, by name
    method_notes: tuple[Message, ...] = ()
    chosen_after_look: bool = False  # the search was narrowed after results had been seen

    if TYPE_CHECKING:  # a visible __getattr__ would hide misspelt attributes from the type checker
        prediction_performance = panel_formula = pd.DataFrame()
        cohort_effects = pd.DataFrame()
        treatment_effects = edges = modules = coefficients = groups = group_interactions = pd.DataFrame()
    else:

        def __getattr__(self, name: str) -> pd.DataFrame:
            """Return the table that a method declares under `name`; it is empty if the method did not run."""
            for method in load_methods():
                if table := method.tables.get(name):
                    output = self.outputs.get(method.name)
                    return pd.DataFrame(columns=list(table.columns)) if output is None else table.build(output)
            return object.__getattribute__(self, name)

    @property
    def findings(self) -> Findings | None:
        return self.outputs.get("evidence")

    @property
    def group_findings(self) -> GroupFindings | None:
        return self.findings.groups if self.findings else None

    @property
    def scored(self) -> bool:
        return "forest" in self.outputs

    @property
    def network(self) -> Network | None:
        return self.outputs.get("modules")

    @property
    def lasso(self) -> Lasso | None:
        return self.outputs.get("lasso")

    @property
    def prediction(self) -> Prediction | None:
        return self.outputs.get("prediction")

    def predict(self, table: pd.DataFrame | Study) -> pd.DataFrame:
        """Return the predictions for new samples, with the index of `table`. Nothing is refitted.

        `prediction` is the event's probability, the value or the risk score, and `panel_prediction` the panel's.
        Mismatched columns emit a `PredictionWarning`, or raise InputError if there are too many. `attrs["notes"]` holds
        all notes, and `attrs["validation"]` the performance by model if `table` has the outcome.
        """
        from engine.methods.prediction.application import predict_table

        return predict_table(table, self.prediction, self.dataset, self.settings)

    def predict_study(self, study: Study) -> NewPredictions:
        """Like `predict`, but return the notes and the external validation as objects, and emit no warning."""
        from engine.methods.prediction.application import predict_study

        return predict_study(study, self.prediction, self.dataset, self.settings)

    def with_output(self, method_name: str, output: Any, notes: tuple[Message, ...] = ()) -> Result:
        """Return a copy with the method's output set to `output`, and `notes` appended to `method_notes`."""
        return replace(self, outputs={**self.outputs, method_name: output}, method_notes=self.method_notes + notes)

    def iterate_outputs(self) -> Iterator[tuple[Method[Any], Any]]:
        """Yield each method that has ended with its output, in execution order."""
        return ((method, self.outputs[method.name]) for method in load_methods() if method.name in self.outputs)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of `get_table_names`."""
        return {name: getattr(self, name) for name in get_table_names()}

    def mark_post_hoc(self) -> Result:
        """Return a copy without the verdicts that depend on a q-value. `findings` keeps the original ones."""
        evidence = self.interactions["evidence"]
        evidence = evidence.mask(self.is_confirmed, POST_HOC).mask(evidence == "suggestive", "candidate")
        interactions = self.interactions.assign(evidence=evidence)
        return replace(self.mark_groups_post_hoc(), interactions=interactions, chosen_after_look=True)

    def mark_groups_post_hoc(self) -> Result:
        """Return a copy in which the group tests alone have no verdict that depends on a q-value."""
        if self.findings is None or self.findings.groups is None:
            return self
        groups = replace(self.findings.groups, is_post_hoc=True)
        return self.with_output("evidence", replace(self.findings, groups=groups))

    def with_lambda(self, step: int) -> Result:
        """Return a copy with the lambda at path index `step`, as if the user had specified it."""
        assert self.lasso is not None
        lasso = replace(self.lasso, chosen=step, rule="given", performance=None)
        return replace(self.with_output("lasso", lasso), settings=self.settings.replace_values(lam=lasso.lam))

    @property
    def method_messages(self) -> tuple[Message, ...]:
        output_notes = (note for method, output in self.iterate_outputs() for note in method.get_notes(output))
        return (*self.method_notes, *output_notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of preparation and of the methods as plain strings, with patient text redacted."""
        return tuple(map(str, (*self.dataset.notes, *self.method_messages)))

    @cached_property
    def is_confirmed(self) -> NDArray[np.bool_]:
        return (self.interactions["evidence"] == "confirmed").to_numpy()

    @property
    def confirmed_count(self) -> int:
        return int(np.count_nonzero(self.is_confirmed))

    @property
    def confirmed_pairs(self) -> NDArray[np.int32]:
        confirmed = self.members[self.is_confirmed]
        return confirmed[confirmed[:, 2] == NO_MEMBER, :2]

    @cached_property
    def rows_to_check(self) -> NDArray[np.intp]:
        """The rows to test in a second cohort: the confirmed ones or, in a post hoc search, the post hoc ones."""
        if self.chosen_after_look:
            return np.flatnonzero(self.interactions["evidence"] == POST_HOC)
        return np.flatnonzero(self.is_confirmed)

    @property
    def headline(self) -> str:
        primary = (method.format_primary_result(output, self) for method, output in self.iterate_outputs())
        return ". ".join([*filter(None, primary), self._describe_search_result()])

    def _describe_search_result(self) -> str:
        cohort = format_count(self.dataset.patient_count, "patient")
        if self.dataset.subjects is not None:
            cohort += f" ({format_count(len(self.dataset.samples), 'sample')})"
        cohort += self.dataset.outcome.family.format_event_suffix()
        if self.findings is None:
            headlines = (method.format_headline(output, self, cohort) for method, output in self.iterate_outputs())
            return next(filter(None, headlines), f"No interaction was tested in {cohort}")
        searched = format_count(self.findings.pairs_tested, "pair")
        if self.findings.triples_tested:
            searched += f" and {format_count(self.findings.triples_tested, 'triple')}"
        caveat = "; narrowed after a look, so the q-values do not hold" if self.chosen_after_look else ""
        if not (count := len(self.rows_to_check)):
            found = "No interaction stands out from chance"
        elif self.chosen_after_look:
            found = format_count(count, "unproven lead")
        else:
            found = f"{format_count(count, 'interaction')} confirmed"
        if not count and (groups := self.findings.groups) and len(groups.significant_rows):
            verdict = "found post hoc (unproven)" if groups.is_post_hoc else "confirmed"
            found = f"{format_count(len(groups.significant_rows), 'group interaction')} {verdict}, but none"
        return f"{found} among {searched} in {cohort}{caveat}"

    @property
    def features(self) -> pd.DataFrame:
        """A row per analysed feature, with its origin and its univariable association."""
        dataset = self.dataset
        names = dataset.features.names
        table = pd.DataFrame(
            {
                "feature": names,
                "block": dataset.features.blocks,
                "group": ["; ".join(dataset.groups.get(name, ())) for name in names],
                "lineage": ["; ".join(dataset.lineages.get(name, ())) for name in names],
                "unit": [transform.unit for transform in dataset.features.transforms],
                "filled_in": dataset.features.missing.sum(axis=0),
            }
        )
        if self.findings is None:
            return table
        return self.findings.main_effects[["feature", "direction", "p", "q"]].merge(table, on="feature")

    def get_threshold_mask(self, threshold: float) -> NDArray[np.bool_]:
        """Return a mask of the rows whose forest score reaches `threshold`."""
        return self.interactions["score"].to_numpy() >= threshold

    def get_visible_mask(self, threshold: float) -> NDArray[np.bool_]:
        """Return a mask of the rows to list. `threshold` hides only candidates, and never the best of those."""
        if not self.scored:
            return np.ones(len(self.interactions), bool)
        is_visible = self.interactions["score"].fillna(0).to_numpy() >= threshold  # no score: the members never met
        if self.findings is not None:
            is_visible |= (self.interactions["evidence"] != "candidate").to_numpy()
            is_visible[np.flatnonzero(self.findings.rows["lead"].to_numpy() < 0)[:ALWAYS_SHOWN]] = True
        elif not is_visible.any():
            is_visible[:FALLBACK_ROW_COUNT] = True
        return is_visible

    def find_row(self, members: tuple[int, ...]) -> int | None:
        """Return the row index of the feature set `members`, or None if it is not listed."""
        width = self.members.shape[1]
        padded_members = (*sorted(members), *[NO_MEMBER] * width)[:width]
        rows = np.flatnonzero(self.members[:, 0] == padded_members[0])
        rows = rows[(self.members[rows] == padded_members).all(axis=1)]
        return int(rows[0]) if len(rows) else None

    def members_of(self, row: int) -> tuple[int, ...]:
        return tuple(int(member) for member in self.members[row] if member != NO_MEMBER)

    def redact_settings(self) -> Settings:
        """Return the settings for an export, without the ids of left-out samples if they identify people."""
        ids = self.settings.leave_out_samples
        if self.dataset.has_personal_ids or are_personal_ids(ids):
            return self.settings.model_copy(update={"leave_out_samples": (REDACTED,) * len(ids)})
        return self.settings

    def summary(self) -> dict[str, Any]:
        outcome = self.dataset.outcome
        summaries = {method.name: method.build_summary(output) for method, output in self.iterate_outputs()}
        return {
            "headline": self.headline,
            "outcome": outcome.name,
            "outcome_type": outcome.kind,
            "event": outcome.event,
            "samples": len(self.dataset.samples),
            "patients": self.dataset.patient_count,
            "features": len(self.dataset.features),
            "pairs": self.search.pair_count,
            "confirmed": self.confirmed_count,
            "chosen_after_look": self.chosen_after_look,
            **{method.summary_key: summaries.get(method.name) for method in load_methods() if method.summary_key},
            "notes": list(self.notes),
            "settings": self.redact_settings().model_dump(mode="json"),
        }


def get_table_names() -> tuple[str, ...]:
    """Return the attributes of Result that are exported as a CSV file and a sheet each."""
    return ("interactions", "features", *(name for method in load_methods() for name in method.tables))


def format_member_names(dataset: Dataset, members: tuple[int, ...]) -> str:
    return " × ".join(dataset.features.names[member] for member in members)
