from dataclasses import replace

from benchmarks.trial_calibration import simulate_trial
from engine import analyze
from engine.io.dataframes import create_study
from engine.project import Project, save_project


def test_a_stored_result_with_follow_up_time_as_a_feature_is_stale(session, wait_until_idle, tmp_path):
    study = create_study(simulate_trial("survival", 2, 0).rename(columns={"outcome": "death"}))
    binary = analyze(study, "death", include=["time"], methods=["evidence"])
    defaults = binary.settings.replace_values(include=())
    results = [binary, replace(binary, settings=defaults), analyze(study, "death", methods=["evidence"])]
    for result, is_stale in zip(results, (False, True, False), strict=True):
        save_project(Project(study, result.settings, result), tmp_path / "stored.featint")
        session.open_files([tmp_path / "stored.featint"])
        wait_until_idle()
        assert (session.result.headline, session.is_stale) == (result.headline, is_stale)
