from typing import Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QBoxLayout, QLayout, QWidget

from engine.explain import format_overview_lines, overview
from featint_gui.detail.page import Page
from featint_gui.replication import ReplicationDialog
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.tabs.summary.cards import InteractionCard, MainEffects
from featint_gui.widgets.basic import Label, Placeholder, create_button, create_column, create_row

NO_RESULT = "Choose an outcome and press Run. What was found will be told here."


class SummaryTab(Page):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.overview: dict[str, Any] | None = None
        self._session = session
        self._dataset: object = None
        self._task = Task(self)
        self._task.succeeded.connect(self._show_overview)
        self._task.failed.connect(session.failed)
        session.result_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        result = self._session.result
        self._task.cancel()
        if result is None or result.dataset is not self._dataset:
            # Clear the old cards immediately: their feature indices are invalid for the new dataset.
            self.overview, self._dataset = None, result and result.dataset
            self.show_parts(Placeholder("" if result else NO_RESULT))
        if result is not None:
            self._task.start(lambda progress: overview(result))

    def _show_overview(self, parts: dict[str, Any]) -> None:
        if parts == self.overview:
            return
        self.overview = parts
        sections: list[QWidget | QLayout] = []
        if parts["warning"]:
            sections.append(Label(parts["warning"], "warning", wrap=True))
            sections += [create_row(self._create_check_button(), None)] if parts["can_be_checked"] else []
        sections += (
            self._build_evidence(parts) if parts["tested"] else [Label(parts["leads_text"], "warning", wrap=True)]
        )
        if groups := parts["group_interactions"]:
            index = len(sections) - 1
            if groups["confirmed_count"]:
                index = 1 if parts["confirmed"] else 0
            sections.insert(index, _build_group_widgets(groups))
        if parts["lasso"]:
            sections.insert(
                len(sections) - 1 if parts["tested"] else len(sections), _build_lasso_widgets(parts["lasso"])
            )
        if parts["notes"]:
            sections.append(
                _create_section("Notes on this run", *(Label(note, "muted", wrap=True) for note in parts["notes"]))
            )
        sections.append(
            create_row(create_button("Copy this summary", "Copy it as plain text.", self.copy, "link"), None)
        )
        self.show_parts(create_column(*sections, spacing=16), keep_scroll_position=True)

    def _build_evidence(self, parts: dict[str, Any]) -> list[QLayout]:
        univariable = _create_section(
            "Features that matter on their own", Label(parts["main_effects_text"], "muted", wrap=True)
        )
        if parts["main_effects"]:
            univariable.addWidget(MainEffects(parts["main_effects"], parts["main_effect_count"], parts["direction_of"]))
        power = _create_section("What this cohort could have detected", Label(parts["detectable"]["text"], wrap=True))
        leads = _create_section(
            "Best leads, all unproven",
            *(InteractionCard(self._session, entry) for entry in parts["leads"]),
            Label(parts["leads_text"], "muted", wrap=True),
        )
        narrow = create_button(
            "Narrow the question…", "Choose fewer pairs for the next run.", self._session.request_narrowing
        )
        narrowing = _create_section(
            "Ask a narrower question", Label(parts["narrowing"], wrap=True), create_row(narrow, None)
        )
        rest = [leads] if parts["leads"] else []
        if parts["confirmed"]:
            return [self._build_confirmed(parts), univariable, *rest, power, narrowing]
        if any(lead["evidence"] != "candidate" for lead in parts["leads"]):
            return [leads, univariable, power, narrowing]
        return [*((univariable, power) if parts["main_effect_count"] else (power, univariable)), *rest, narrowing]

    def _create_check_button(self) -> QWidget:
        return create_button(
            "Check in a second cohort…",
            "Load other patients, and test just the confirmed interactions there with the cut points fixed.",
            lambda: ReplicationDialog(self._session, self).open(),
        )

    def _build_confirmed(self, parts: dict[str, Any]) -> QLayout:
        more = parts["confirmed_count"] - len(parts["confirmed"])
        return _create_section(
            "Confirmed",
            *(InteractionCard(self._session, entry) for entry in parts["confirmed"]),
            create_row(
                self._create_check_button(),
                Label(f"{more:,} more are in the Interactions tab." if more else "", "muted"),
                None,
            ),
        )

    def copy(self) -> None:
        if self.overview:
            QGuiApplication.clipboard().setText("\n".join(format_overview_lines(self.overview)))
            self._session.announced.emit("The summary was copied.")


def _build_group_widgets(groups: dict[str, Any]) -> QBoxLayout:
    lines = [(groups["headline"], ""), (groups["warning"], "warning")]
    for lead in groups["leads"]:
        role = "confirmed" if lead["evidence"] == "confirmed" else "muted"
        lines += [(f"{' × '.join(lead['groups'])}: {lead['verdict']}", role), (" ".join(lead["sentences"]), "")]
    lines.append(("The Group interactions tab has the heat map, and each pair in detail.", "muted"))
    return _create_section("Group interactions", *(Label(text, role, wrap=True) for text, role in lines if text))


def _build_lasso_widgets(lasso: dict[str, Any]) -> QBoxLayout:
    texts = [_format_group_line(**row) for row in lasso["selected"]]
    if more := lasso["selected_count"] - len(texts):
        texts.append(f"{more:,} more are in the Groups tab.")
    lines = (
        (" ".join(filter(None, [lasso["headline"], lasso["why_empty"], lasso["performance"]])), ""),
        (lasso["warning"], "warning"),
        (lasso["direction"], "muted"),
        *((f"•  {text}", "") for text in texts),
        (" ".join(filter(None, [lasso["groups"], lasso["caution"]])), "muted"),
    )
    return _create_section("Groups of features", *(Label(text, role, wrap=True) for text, role in lines if text))


def _format_group_line(group: str, text: str, is_single_term: bool) -> str:
    """A group of one feature is named once."""
    return text[0].upper() + text[1:] if is_single_term else f"{group}: {text}"


def _create_section(heading: str, *parts: QWidget | QLayout) -> QBoxLayout:
    return create_column(Label(heading, "heading", wrap=True), *parts, spacing=5)
