"""What the module search returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.messages import Message
from engine.text import format_count

ADJUSTED_CODE = "network_adjusted"
AUC_CAVEAT = Message(
    "module_auc_optimistic",
    "A module's AUC was used to select it, so it is optimistic. Only validation tells how the selection does on new "
    "patients.",
)


@dataclass(frozen=True)
class Module:
    members: tuple[int, ...]  # in the order in which they joined
    links: tuple[tuple[int, int], ...] = ()  # for each member but the first, its strongest edge to an earlier one
    auc: float = 0.5  # from the inner cross-validation


@dataclass(frozen=True, eq=False)
class Validation:
    """Performance estimates from the outer cross-validation."""

    metrics: pd.DataFrame  # metric, estimate, low, high (95% CI); the metrics are those of `format_lines`
    frequency: pd.DataFrame  # feature, chosen (the fraction of folds that selected it); descending
    repeats: int
    folds: int
    panel_sizes: tuple[int, ...]  # per fold; 0 if nothing passed, and the majority class was predicted
    baseline_accuracy: float  # the no-information rate
    case: str | None  # what sensitivity detects; None if it is a mean over several classes or grades

    @property
    def is_survival(self) -> bool:
        """Whether the only metric is `c_index`. Accuracy is not defined for censored times."""
        return "c_index" in set(self.metrics["metric"])

    def format_lines(self) -> list[str]:
        """Return the metrics as lines of text, followed by `explanation`."""
        if self.is_survival:
            return ["Harrell's C {:.2f} ({:.2f} to {:.2f})".format(*self.metrics.iloc[0, 1:]), self.explanation]
        text = {
            metric: ("{:.2f} ({:.2f} to {:.2f})" if metric == "auc" else "{:.0%} ({:.0%} to {:.0%})").format(*estimates)
            for metric, *estimates in self.metrics.itertuples(index=False)
        }
        return [
            f"Accuracy {text['accuracy']}, AUC {text['auc']}",
            f"Sensitivity {text['sensitivity']}, specificity {text['specificity']}",
            f"With a balanced cut, which suits a rare outcome: sensitivity {text['sensitivity_at_balanced_cut']}, "
            f"specificity {text['specificity_at_balanced_cut']}",
            self.explanation,
        ]

    @property
    def explanation(self) -> str:
        meaning = f"Sensitivity is for “{self.case}”" if self.case else "All but accuracy are means over the levels"
        meaning += f". Always naming the commonest outcome is right in {self.baseline_accuracy:.0%}"
        empty, fallback = self.panel_sizes.count(0), "did just that"
        if self.is_survival:
            meaning, fallback = "A C of 0.5 is chance", "gave everyone the same risk"
        return (
            f"From {self.repeats} × {self.folds}-fold cross-validation of the whole search, with 95% intervals. "
            f"{meaning}. "
            + (
                f"{empty} of the {len(self.panel_sizes)} folds selected nothing, and {fallback}."
                if empty
                else f"The median number of selected features was {np.median(self.panel_sizes):g}."
            )
        )

    def build_summary(self) -> dict[str, Any]:
        return {
            **self.metrics.set_index("metric").to_dict("index"),
            "baseline_accuracy": None if self.is_survival else self.baseline_accuracy,
            "case": self.case,
            "repeats": self.repeats,
            "folds": self.folds,
            "median_panel_size": float(np.median(self.panel_sizes)),
            "folds_without_panel": self.panel_sizes.count(0),
            "chosen": dict(zip(self.frequency["feature"], self.frequency["chosen"], strict=True)),
        }


@dataclass(frozen=True, eq=False)
class Network:
    """Features are named in the tables, and elsewhere given as indices into `Dataset.features`."""

    edges: pd.DataFrame  # feature_1, feature_2, gain; strongest first
    modules: pd.DataFrame  # module, feature, auc, selected; those past the AUC filter, best first
    found: tuple[Module, ...]  # module number k is found[k - 1]
    pairs: NDArray[np.intp]  # the edges, in their order, then the best pairs below the threshold
    gains: NDArray[np.float64]  # of `pairs`
    information: NDArray[np.float64]  # each feature's mutual information with the outcome, in bits; NaN if not searched
    validation: Validation | None = None
    why_empty: str = ""  # a sentence, if there is no module
    notes: tuple[Message, ...] = ()

    @property
    def panel(self) -> list[str]:
        return self.modules.loc[self.modules["selected"], "feature"].to_list()

    @property
    def has_only_single_features(self) -> bool:
        """Whether no entry of `found` has a link, so that none is shown as a module."""
        return not any(module.links for module in self.found)

    def describe_found(self) -> str:
        """Return a count such as "2 modules and 1 single feature"."""
        single_count = sum(not module.links for module in self.found)
        counts = {"module": len(self.found) - single_count, "single feature": single_count}
        return " and ".join(format_count(count, noun) for noun, count in counts.items() if count)

    def build_summary(self) -> dict[str, Any]:
        return {
            "edges": len(self.edges),
            "modules": len(self.found),
            "panel": self.panel,
            "covariates_taken_into_account": any(note.code == ADJUSTED_CODE for note in self.notes),
            "validation": self.validation.build_summary() if self.validation else None,
            "notes": list(self.notes),
        }
