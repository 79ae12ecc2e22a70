"""The lasso at one step of its path, as bars, and along the path."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from engine.explain.lasso import STABILITY, format_term_name
from engine.methods.lasso.result import Lasso
from engine.reporting.figures.bar_chart import Bar, BarChart
from engine.reporting.figures.layers import DASHED, Axis, Band, Layer, Lines, Marker, Points, Rule, Stroke
from engine.reporting.figures.spec import Column, FigureSpec, Legend, LegendEntry, Panel
from engine.reporting.formatting import format_number, format_percent, shorten_names
from engine.text import format_count

MAX_PATH_LINES = 60  # of the groups that enter first
LABEL_HEADROOM = 0.2  # of the y range, for the label of the marker


def format_signed(value: float) -> str:
    text = f"{abs(value):.2f}" if 0.1 <= abs(value) < 10 else format_number(abs(value), 2)
    return ("+" if value > 0 else "−" if value < 0 else "") + text


def get_term_name(term: pd.Series) -> str:
    """`term` is a row of a coefficient figure's table."""
    return format_term_name(*(str(term[column]) for column in ("feature", "level", "class")))


def build_group_figure(lasso: Lasso, step: int) -> FigureSpec | None:
    """The groups kept at `step`, largest first, or None. The table is indexed by group."""
    table = lasso.groups(step)
    table = table[table["norm"] > 0].assign(**{"lambda": lasso.lambdas[step]})
    if not (rows := list(table.itertuples())):
        return None

    def get_bar(index: int) -> Bar:
        row = rows[index]
        tooltip = (
            f"{row.group}\nNorm {format_number(row.norm)}; {row.selected:,} of "
            f"{format_count(row.features, 'feature')} kept."
        )
        if not np.isnan(row.frequency):
            tooltip += f"\nKept in {format_percent(row.frequency)} of resamples."
        label = f"{row.selected:,} of {row.features:,}" if row.features > 1 else ""
        return Bar([row.group], row.norm, "accent", label, tooltip=f"{tooltip}\nClick to see its features.")

    chart = BarChart(len(rows), get_bar, Axis(0, rows[0].norm, "Size of its coefficients (norm)"))
    return FigureSpec("Groups kept by the lasso", chart, lambda: table.dropna(axis=1, how="all"))


def build_coefficient_figure(lasso: Lasso, step: int, group: int | None = None) -> FigureSpec | None:
    """Every feature of `group` or, by default, the kept features of all groups. None if no group is kept."""
    if not len(kept_groups := lasso.selected_groups(step)):
        return None
    table = lasso.coefficients(step, kept_groups if group is None else np.array([group]))
    if group is None:
        table = table[table["coefficient"] != 0]
    elif lasso.classes:
        table = table.sort_values("coefficient", key=abs, ascending=False, kind="stable")
    table = table.reset_index(drop=True).assign(**{"lambda": lasso.lambdas[step]})
    values, groups = table["coefficient"].to_numpy(), table["group"].to_list()

    @cache
    def get_bar(index: int) -> Bar:
        term, value = table.iloc[index], float(values[index])
        name = get_term_name(term)
        return Bar(
            [name if group is not None or term["group"] == term["feature"] else f"{name} [{term['group']}]"],
            value,
            "high" if value > 0 else "low",
            format_signed(value),
            tooltip=f"{name}\n" + (f"{format_signed(value)} {term['unit']}." if value else "Not kept."),
            starts_section=groups[index] != groups[max(index - 1, 0)],
        )

    axis = Axis(values.min(initial=0), values.max(initial=0), f"Change in {lasso.response} per SD")
    title = "Lasso coefficients" + ("" if group is None else f" of {lasso.group_names[group]}")
    return FigureSpec(title, BarChart(len(table), get_bar, axis), lambda: table)


def build_stability_figure(lasso: Lasso, step: int) -> FigureSpec | None:
    """The groups kept in any resample, most frequent first, or None. The table is indexed by group."""
    if lasso.stability is None:
        return None
    table = lasso.groups(step)
    table = table[(table["frequency"] > 0) | (table["norm"] > 0)].assign(**{"lambda": lasso.lambdas[step]})
    table = table.sort_values("frequency", ascending=False, kind="stable")
    rows = list(table.itertuples())

    def get_bar(index: int) -> Bar:
        row = rows[index]
        frequency, state = format_percent(row.frequency), "It is" if row.norm else "It is not"
        return Bar(
            [row.group],
            100 * row.frequency,
            "accent" if row.norm else "candidate",
            frequency + ("" if row.norm else ", not kept"),
            tooltip=f"{row.group}\nKept in {frequency} of the halves. {state} kept with all patients.\n{STABILITY}",
        )

    chart = BarChart(len(rows), get_bar, Axis(0, 100, f"Kept, in % of {lasso.stability.resamples:,} random halves"))
    return FigureSpec("How often the lasso keeps each group", chart, lambda: table) if rows else None


def build_path_figure(lasso: Lasso, step: int, opened_group: int | None) -> FigureSpec | None:
    """Each group's norm against lambda, with `opened_group` highlighted. None if there is no path."""
    if not len(lasso.active) or len(lasso.lambdas) < 2:
        return None
    groups, norms = lasso.norm_path
    opened_stroke, other_stroke = Stroke("series:1", 2.2), Stroke("candidate")

    def build_lines(columns: np.ndarray, stroke: Stroke) -> Lines:
        # A line starts one step before its group enters, and a row of NaN separates it from the next.
        values = np.pad(norms[:, columns], ((0, 1), (0, 0)), constant_values=np.nan)
        values[np.arange(len(values))[:, None] < np.argmax(values > 0, axis=0) - 1] = np.nan

        def get_tooltip(index: int) -> str:
            column, row = divmod(index, len(values))
            name = lasso.group_names[groups[columns[column]]]
            return f"{name}\nNorm {format_number(values[row, column])} at λ = {format_number(lasso.lambdas[row])}"

        lambdas = np.tile(np.append(lasso.lambdas, np.nan), len(columns))
        return Lines(lambdas, values.T.ravel(), stroke, get_tooltip=get_tooltip)

    def get_table() -> pd.DataFrame:
        names = np.repeat([lasso.group_names[group] for group in groups], len(norms))
        return pd.DataFrame({"group": names, "lambda": np.tile(lasso.lambdas, len(groups)), "norm": norms.T.ravel()})

    layers = [
        build_lines(np.flatnonzero(groups[:MAX_PATH_LINES] != opened_group), other_stroke),
        build_lines(np.flatnonzero(groups == opened_group), opened_stroke),
    ]
    names = [] if opened_group is None else shorten_names([lasso.group_names[opened_group]], 30)
    others = "other groups" if names else "a group"
    others = f"the first {MAX_PATH_LINES} to enter" if len(groups) > MAX_PATH_LINES else others
    entries = [*(LegendEntry(name, stroke=opened_stroke) for name in names), LegendEntry(others, stroke=other_stroke)]
    content = _build_lambda_panel(lasso, step, Axis(0, norms.max() or 1, "Group norm"), layers, entries)
    return FigureSpec("Lasso path", content, get_table)


def build_validation_figure(lasso: Lasso, step: int) -> FigureSpec | None:
    """The cross-validated error against lambda, or None if it was not computed."""
    if (curve := lasso.curve) is None:
        return None
    bounds = curve.error + np.outer([-1, 1], curve.standard_error)
    is_log = bool(0 < 5 * bounds.min() < bounds.max())  # else an overfitted end would flatten the minimum
    stroke, marker = Stroke("low", 2), Marker("circle", 4, "base", "text")

    def get_tooltip(index: int) -> str:
        error = f"{format_number(curve.error[index])} ± {format_number(curve.standard_error[index], 2)}"
        return f"Held-out {curve.measure} {error} at λ = {format_number(lasso.lambdas[index])}"

    layers = [
        Band(lasso.lambdas, bounds, "low"),
        Lines(lasso.lambdas, curve.error, stroke, get_tooltip=get_tooltip),
        Points([lasso.lambdas[curve.best]], [curve.error[curve.best]], [marker]),
    ]
    entries = [LegendEntry("held-out error ± 1 SE", stroke=stroke), LegendEntry("lowest (optimistic)", marker)]
    axis = Axis.from_values(bounds, curve.measure.capitalize(), is_log)
    columns = {"lambda": lasso.lambdas, curve.measure: curve.error, "standard error": curve.standard_error}
    content = _build_lambda_panel(lasso, step, axis, layers, entries)
    return FigureSpec("Lasso cross-validation", content, lambda: pd.DataFrame(columns))


def _build_lambda_panel(
    lasso: Lasso, step: int, y_axis: Axis, layers: Sequence[Layer], entries: Sequence[LegendEntry]
) -> Column:
    """A solid rule marks `step`; a dashed one stays at the lambda that exports use."""
    x_axis = Axis.from_values(lasso.lambdas, "Lambda, from strict to lenient", is_log=True, margin=0.03)
    rules = [Rule(lasso.lam, Stroke("muted", dashes=DASHED), " ")] if step != lasso.chosen else []
    rules.append(
        Rule(lasso.lambdas[step], Stroke("text", 1.5), f"λ = {format_number(lasso.lambdas[step])}", has_handle=True)
    )
    panel = Panel(
        replace(x_axis, start=x_axis.end, end=x_axis.start),
        replace(y_axis, end=float(y_axis.from_fraction(1 + LABEL_HEADROOM))),
        [*layers, *rules],
        get_plot_height=lambda metrics, width: min(0.7 * width, 15 * metrics.line_height),
    )
    return Column([Legend(entries), panel])
