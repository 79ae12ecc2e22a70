"""Settings that the flags leave open: a terminal is asked, and any other caller gets the default or an error."""

from engine.cli.terminal import choose_option, is_declined_by_user, is_interactive
from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing import find_subject_columns, read_outcome, suggest_outcome
from engine.preprocessing.outcome import is_event_ambiguous
from engine.preprocessing.treatment import guess_reference, list_arms
from engine.settings import Settings


def resolve_outcome(study: Study, settings: Settings) -> Settings:
    """Return `settings` with an outcome."""
    if settings.outcome is not None:
        return settings
    suggestion = suggest_outcome(study)
    if is_interactive():
        study.raise_if_invalid()
        return settings.replace_values(outcome=choose_option("Which column is the outcome?", study.names, suggestion))
    raise InputError(
        "No outcome is given.", f"Name its column with --outcome{f', perhaps “{suggestion}”' * bool(suggestion)}."
    )


def ask_about_design(study: Study, settings: Settings) -> Settings:
    """Return `settings` with a terminal's answers on an ambiguous event or reference arm, and on repeated subjects."""
    if not is_interactive():
        return settings
    study.raise_if_invalid()
    outcome = read_outcome(study, settings)
    if is_event_ambiguous(outcome, settings):
        question = f"Which level of “{outcome.name}” is the event, to which directions refer?"
        settings = settings.replace_values(event=choose_option(question, outcome.levels))
    if settings.reference is None and len(arms := list_arms(study, settings)) > 1 and not guess_reference(arms):
        question = f"Which arm of “{settings.treatment}” is the reference, with which the others are compared?"
        settings = settings.replace_values(reference=choose_option(question, arms))
    for column in find_subject_columns(study, settings)[:1]:
        if is_declined_by_user(f"Some rows seem to come from the same patient, going by “{column}”. Do they?"):
            return settings.replace_values(independent=True)
    return settings
