import numpy as np
import pandas as pd
import pytest

import engine
from engine.data.study import Study
from engine.io.dataframes import create_study
from engine.parallel import open_workers
from engine.project import Project
from engine.reporting.blocks import Heading, Table, Text
from engine.reporting.sections import build_report


class ReportInspector:
    """A report with accessors for assertions."""

    def __init__(self, project):
        with open_workers(1) as workers:
            self.report = build_report(project, workers)
        self.result, self.blocks = project.result, self.report.blocks

    @property
    def headings(self):
        return [block.text for block in self.blocks if isinstance(block, Heading)]

    def find_table(self, caption):
        (table,) = [block for block in self.blocks if isinstance(block, Table) and block.caption.startswith(caption)]
        return table

    def find_row(self, caption, label):
        (row,) = [row.cells[1:] for row in self.find_table(caption).rows if row.cells[0] == label]
        return row

    @property
    def methods(self):
        after = self.blocks[self.blocks.index(Heading("Methods")) :]
        return " ".join(block.text for block in after if isinstance(block, Text) and not block.marker)

    @property
    def text(self):
        words = [self.report.title, self.report.subtitle]
        for block in self.blocks:
            words += [getattr(block, name, "") for name in ("lead", "text", "caption", "note")]
            if isinstance(block, Table):
                words += [*block.header, *(cell for row in block.rows for cell in row.cells)]
        return "\n".join(words)


@pytest.fixture(scope="session")
def inspect_report():
    return ReportInspector


@pytest.fixture(scope="session")
def analyse_and_report():
    def analyse_and_report(table, outcome="outcome", **settings):
        study = table if isinstance(table, Study) else create_study(table)
        result = engine.analyze(study, outcome, **{"methods": ["evidence"], "trees": 20, "threads": 1} | settings)
        return ReportInspector(Project(study, result.settings, result))

    return analyse_and_report


@pytest.fixture(scope="session")
def simulate_patients():
    """Six simulated features. Unless `strength` is 0, the effect of `a` reverses with `b`."""

    def simulate_patients(patients=300, kind="binary", strength=2.0, seed=0):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.lognormal(size=(patients, 6)).round(3), columns=list("abcdef"))
        table.index = pd.Index([f"ZQ{seed}X{number:04}" for number in range(patients)], name="sample")
        level = strength * np.sign(table.a - 1) * np.sign(table.b - 1) + np.log(table.c) + rng.logistic(size=patients)
        table["outcome"] = {
            "binary": np.where(level > 0, "case", "control"),
            "numeric": 20 + level,
            "ordinal": np.digitize(level, [-1.5, 0, 1.5]) + 1,
            "classes": np.where(level > 0.7, "gamma", rng.choice(["alpha", "beta", "delta", "eta", "mu"], patients)),
        }[kind]
        return table

    return simulate_patients
