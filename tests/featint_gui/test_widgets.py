from PySide6.QtGui import QGuiApplication, QStandardItem, QStandardItemModel, QTextDocument
from PySide6.QtWidgets import QWidget

from featint_gui.widgets.basic import elide_names, format_tooltip
from featint_gui.widgets.tables import TableView


def test_tooltip_escapes_markup():
    document = QTextDocument()
    document.setHtml(format_tooltip("<b>IgE</b> <0.5 & <img src=x>"))
    assert document.toPlainText() == "<b>IgE</b> <0.5 & <img src=x>"


def test_longest_name_is_elided_first():
    metrics = QWidget().fontMetrics()
    text = elide_names(["k__Bacteria;p__Firmicutes;" * 5, "copper"], metrics, 200)
    assert text.startswith("k__") and text.endswith(" × copper")
    assert metrics.horizontalAdvance(text) <= 202
    assert elide_names(["Copper\n(mg)", "zinc"], metrics, 200) == "Copper (mg) × zinc"


def test_copy_includes_headers_and_escapes_formulas(qtbot):
    model, view = QStandardItemModel(), TableView()
    model.appendRow([QStandardItem("=1+1"), QStandardItem("-2.5")])
    model.setHorizontalHeaderLabels(["name", "value"])
    view.setModel(model)
    view.selectAll()
    view.copy()
    assert QGuiApplication.clipboard().text() == "name\tvalue\n'=1+1\t-2.5\n"
