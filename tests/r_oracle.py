"""R's survival and glmnet packages as test oracles."""

import io
import shutil
import subprocess

import numpy as np
import pytest

PRELUDE = """
suppressMessages(library(survival))
d <- read.csv(file("stdin"))
emit <- function(x) cat(sprintf("%.17g", as.numeric(x)), "\\n")
"""


def run_r(table, script):
    """Run `script` with the DataFrame `table` as `d`, and return an array for each call of `emit`."""
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript with survival, glmnet and metafor (Debian: r-cran-survival and so on)")
    output = subprocess.check_output(["Rscript", "-e", PRELUDE + script], input=table.to_csv(index=False), text=True)
    return [np.array(line.replace("NA", "nan").split(), float) for line in io.StringIO(output)]
