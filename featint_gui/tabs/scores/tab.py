"""The forest score as a bar chart."""

from functools import partial

from PySide6.QtWidgets import QStackedLayout, QWidget

from engine.reporting.figures.builders.scores import build_score_figure
from engine.results import Result
from featint_gui.listing import Listing, ListingBuilder, format_placeholder_text, list_chart_rows
from featint_gui.plotting.bars import BarView
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.session import Session
from featint_gui.widgets.basic import Label, Placeholder, create_column, create_row


class ScoresTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._requested: tuple = ()
        self.listing_builder = ListingBuilder(session, self)
        self.listing: Listing | None = None
        self.view = BarView()
        self.caption = Label(wrap=True)
        self.formula = Label(role="muted", wrap=True)
        self.figure = FigureButton(lambda: [self.view.figure])
        top = create_row(self.caption, self.figure)
        top.setStretch(0, 1)
        self._content = QWidget()
        layout = create_column(
            top, create_row(self.view, self.view.scroll_bar, spacing=0), self.formula, spacing=6, margin=12
        )
        layout.setStretch(1, 1)
        self._content.setLayout(layout)
        self.placeholder = Placeholder()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self._content)

        self.listing_builder.listed.connect(self._show_listing)
        self.view.row_activated.connect(self._select_row)
        session.result_changed.connect(self._request_listing)
        session.settings_changed.connect(self._request_listing)
        session.busy_changed.connect(self._update_placeholder)
        session.selection_changed.connect(self._sync_selection)
        self._request_listing()

    def _request_listing(self) -> None:
        result, threshold = self._session.result, self._session.settings.threshold
        if (result, threshold) != self._requested:
            self._requested = (result, threshold)
            self.listing_builder.request_listing(
                result if result and result.scored else None, partial(list_chart_rows, threshold=threshold)
            )

    def _show_listing(self, listing: Listing | None) -> None:
        self.listing = listing = listing if listing and listing.result.interactions["score"].notna().any() else None
        self._pages.setCurrentWidget(self._content if listing else self.placeholder)
        if listing:
            self.caption.setText(_format_caption(listing))
            self.formula.setText(_format_formula(listing.result))
            self.view.show_figure(build_score_figure(listing.result, listing.rows, listing.threshold))
        else:
            self.view.show_figure(None)
        self._sync_selection()
        self._update_placeholder()

    def _update_placeholder(self) -> None:
        result = self._session.result
        if result is None or self._session.is_running:
            self.placeholder.setText(format_placeholder_text(self._session, "The forest scores"))
        else:
            self.placeholder.setText(
                "No features met in any tree, so there are no scores."
                if result.scored
                else "This run did not include the forest score."
            )

    def _select_row(self, index: int) -> None:
        listing, result = self.listing, self._session.result
        if listing and result and listing.result.dataset is result.dataset:
            self._session.select(listing.result.members_of(listing.rows[index]))

    def _sync_selection(self) -> None:
        self.view.select_row(self.listing.find_index(self._session.selection) if self.listing else None)


def _format_caption(listing: Listing) -> str:
    count, threshold = listing.passing_count, f"the threshold of {listing.threshold:g}"
    if not count:
        text = f"No candidate reaches {threshold}; the best few are shown."
    else:
        text = f"{count:,} {'candidate reaches' if count == 1 else 'candidates reach'} {threshold}."
        if listing.result.findings and len(listing.rows) > count:
            text = f"{text[:-1]}; below it, only the best by score or evidence are shown."
    if listing.result.findings is None:
        return f"{text} None has been tested."
    if listing.result.chosen_after_look:
        return f"{text} None counts as confirmed, as the search was narrowed after a look."
    if not listing.result.confirmed_count:
        return f"{text} The evidence test confirms none."
    return f"{text} Confirmed ones come first, whatever their score."


def _format_formula(result: Result) -> str:
    scaled = result.settings.scaled
    caution = (
        "The trees allow for each feature's own effect, but the score ranks and does not test."
        if result.settings.model == "interaction"
        else "Features that are strong on their own meet almost anything, so a high score alone does not show an "
        "interaction."
    )
    return (
        f"Score = {'(observed − expected) ÷ SD' if scaled else 'observed − expected'}. Observed is how often the "
        f"features meet in a branch of {result.settings.trees:,} decision trees; expected is how often they would if "
        f"each tree's features were shuffled{', and SD is the spread of that' if scaled else ''}. {caution}"
    )
