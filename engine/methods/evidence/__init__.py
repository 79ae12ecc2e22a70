"""The evidence test: significance tests of interactions. docs/methods.md describes the method."""

from engine.methods.evidence.pipeline import run_evidence_test
from engine.methods.evidence.replication import replicate_interactions
from engine.methods.evidence.result import Findings

__all__ = ["Findings", "replicate_interactions", "run_evidence_test"]
