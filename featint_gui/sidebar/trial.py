"""Controls for a trial: the treatment column, its reference arm and the prespecified subgroups."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from engine.preprocessing.columns import find_matching_levels
from engine.preprocessing.settings_reconciliation import TREATMENT_RESET
from engine.preprocessing.treatment import guess_reference, list_arms, suggest_treatment
from featint_gui.session import UNRESTRICTED_SEARCH, Session
from featint_gui.sidebar.form import DropDown, Form, populate_combo_box
from featint_gui.sidebar.pickers import NamePicker
from featint_gui.widgets.basic import create_button, create_column, create_row, escape_mnemonics, wrap_layout

NO_TREATMENT_OPTION = "None: not a trial"
NAME_WIDTH = 80


class TrialPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._suggestion: str | None = None
        self.treatment = NamePicker(NO_TREATMENT_OPTION)
        self.reference = DropDown()
        self.reference.setPlaceholderText("Choose…")
        self.subgroups = NamePicker("None prespecified", multi_select=True)
        tip = "Compare each arm with the reference, and search only for features that modify that effect."
        self.proposal = create_button("", tip, lambda: self._choose_treatment(self._suggestion), "link")

        form, details = Form(), Form()
        form.add_setting("treatment", self.treatment)
        details.add_setting("reference", self.reference)
        details.add_setting("subgroups", self.subgroups)
        self._details = wrap_layout(details)
        self.setLayout(create_column(form, create_row(self.proposal, None), self._details, spacing=3))

        self.treatment.picked.connect(
            lambda names: self._choose_treatment(None if names[0] == NO_TREATMENT_OPTION else names[0])
        )
        self.reference.activated.connect(lambda: session.change_settings(reference=self.reference.currentData()))
        self.subgroups.picked.connect(lambda names: session.change_settings(subgroups=names))
        session.settings_changed.connect(self._refresh)
        self._refresh()

    @property
    def needs_reference(self) -> bool:
        return (
            self._session.settings.treatment is not None
            and self.reference.count() > 1
            and not self.reference.currentText()
        )

    def _choose_treatment(self, name: str | None) -> None:
        settings = self._session.settings
        if name != settings.treatment:
            covariates = tuple(other for other in settings.covariates if other != name)
            changes = {"treatment": name, "covariates": covariates} | (UNRESTRICTED_SEARCH if name else {})
            self._session.change_settings(**(TREATMENT_RESET | changes))

    def _refresh(self) -> None:
        study, settings = self._session.study, self._session.settings
        self._details.setVisible(settings.treatment is not None)
        self._suggestion = suggest_treatment(study, settings) if study and not settings.treatment else None
        self.proposal.setVisible(self._suggestion is not None)
        if study is None:
            return
        shown_name = self.fontMetrics().elidedText(self._suggestion or "", Qt.TextElideMode.ElideRight, NAME_WIDTH)
        self.proposal.setText(escape_mnemonics(f"A trial? Use “{shown_name}” as treatment"))
        assigned = {settings.outcome, settings.time, settings.subject}
        names = [name for name in study.names_by_block_size if name not in assigned]
        self.treatment.set_names([NO_TREATMENT_OPTION, *names], [settings.treatment or NO_TREATMENT_OPTION])
        if settings.treatment is not None:
            excluded = {settings.treatment, *study.ignored, *settings.ignore}
            self.subgroups.set_names([name for name in names if name not in excluded], settings.subgroups)
            arms = list_arms(study, settings)
            matches = find_matching_levels(settings.reference or guess_reference(arms) or "", arms)
            populate_combo_box(self.reference, {arm: arm for arm in arms}, arms[matches[0]] if matches else None)
