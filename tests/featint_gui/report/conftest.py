import pypdfium2
import pytest

import engine
from engine.io.dataframes import create_study
from engine.project import Project


@pytest.fixture
def build_project():
    def build_project(table, outcome="outcome", **settings):
        study = create_study(table, "study")
        result = engine.analyze(study, outcome, **{"trees": 50, "threads": 1} | settings)
        return Project(study, result.settings, result)

    return build_project


@pytest.fixture
def open_pdf():
    """`open_pdf(path)` returns the PDFium document."""
    documents = []

    def open_pdf(path):
        documents.append(pypdfium2.PdfDocument(path))
        return documents[-1]

    yield open_pdf
    for document in documents:
        document.close()


@pytest.fixture
def read_pages(open_pdf):
    """The text of each page, with single spaces for all gaps."""
    return lambda path: [" ".join(page.get_textpage().get_text_range().split()) for page in open_pdf(path)]
