import numpy as np
import pandas as pd
import pytest

from engine.io.dataframes import create_study
from engine.preprocessing import prepare
from engine.settings import Settings


@pytest.mark.parametrize(
    ("arms", "treatment", "is_suggested"),
    [
        (["Obs", "Lev", "Lev+5FU"], None, True),
        (["Obs", "Lev", "Lev+5FU"], "rx", False),
        (["Obs", "Lev"], None, False),
        (["A", "B", "C"], None, False),
    ],
)
def test_a_note_names_arms_that_are_pooled_with_a_control(arms, treatment, is_suggested):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["crp", "score"])
    study = create_study(table.assign(rx=np.resize(arms, len(table))))
    dataset = prepare(study, Settings().replace_values(outcome="score", treatment=treatment))
    assert ("treatment_suggested" in [note.code for note in dataset.notes]) == is_suggested
