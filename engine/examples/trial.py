"""A simulated randomised trial with a survival outcome."""

import numpy as np
import pandas as pd

PLANTED_MODIFIER = "Biomarker (ng/mL)"


def simulate_trial(patient_count: int = 900, seed: int = 0) -> pd.DataFrame:
    """Return simulated patients. Four features are prognostic, and only PLANTED_MODIFIER modifies the drug's effect."""
    rng = np.random.default_rng(seed)
    log_biomarker = rng.standard_normal(patient_count)
    table = pd.DataFrame(
        {
            "Arm": rng.permutation(np.resize(["Placebo", "Drug"], patient_count)),
            "Age": rng.normal(64, 10, patient_count).clip(30, 90).round(),
            "Sex": rng.choice(["female", "male"], patient_count),
            "Metastases": rng.choice(["no", "yes"], patient_count, p=[0.7, 0.3]),
            "ECOG": rng.choice(3, patient_count, p=[0.5, 0.35, 0.15]),
            "Smoker": rng.choice(["no", "yes"], patient_count, p=[0.65, 0.35]),
            "Albumin (g/L)": rng.normal(39, 4.5, patient_count).round(1),
            "BMI": rng.lognormal(np.log(26), 0.15, patient_count).round(1),
            PLANTED_MODIFIER: (20 * np.exp(0.45 * log_biomarker)).round(1),
        },
        pd.Index([f"SIM{number:03}" for number in range(1, patient_count + 1)], name="Patient"),
    )
    log_hazard = (
        0.03 * (table["Age"] - 64)
        + 0.7 * (table["Metastases"] == "yes")
        + 0.3 * table["ECOG"]
        - 0.06 * (table["Albumin (g/L)"] - 39)
        + (table["Arm"] == "Drug") * (-0.4 - 0.65 * np.tanh(log_biomarker))
    )
    survival = 50 * rng.weibull(1.2, patient_count) * np.exp(-log_hazard / 1.2)
    follow_up = rng.uniform(30, 60, patient_count)
    return table.assign(
        Months=np.ceil(10 * np.minimum(survival, follow_up)) / 10, Death=np.where(survival <= follow_up, "yes", "no")
    )
