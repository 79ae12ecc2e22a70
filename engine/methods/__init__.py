"""The registry of analysis methods. Importing it loads no method, so that the window and the settings start quickly."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from engine.methods.base import Method


class RegistryEntry(NamedTuple):
    package: str  # its `registration` module defines METHOD
    help: str
    is_selectable: bool = True  # in the `methods` setting; otherwise it runs whenever it is applicable


REGISTRY = {
    "forest": RegistryEntry("engine.methods.forest", "The forest score ranks candidates."),
    "evidence": RegistryEntry("engine.methods.evidence", "The evidence test says which are real."),
    "treatment": RegistryEntry("engine.methods.treatment", "Treatment effects, overall and by subgroup.", False),
    "cohort": RegistryEntry("engine.methods.cohort", "Effects by cohort, and their pooled estimate.", False),
    "modules": RegistryEntry("engine.methods.network", "Modules are sets of features that predict well together."),
    "lasso": RegistryEntry("engine.methods.lasso", "The lasso selects groups of features."),
    "prediction": RegistryEntry("engine.methods.prediction", "Prediction fits and validates a model for new patients."),
}


@cache
def load_methods() -> tuple[Method[Any], ...]:
    """Return the registered methods in execution order: that of REGISTRY, but each after its `predecessors`."""

    def load_with_predecessors(name: str) -> list[Method[Any]]:
        method = import_module(f"{REGISTRY[name].package}.registration").METHOD
        return [*(earlier for other in method.predecessors for earlier in load_with_predecessors(other)), method]

    return tuple(dict.fromkeys(method for name in REGISTRY for method in load_with_predecessors(name)))
