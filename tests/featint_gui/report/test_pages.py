from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from featint_gui.report.pages import HEIGHT, Strip, paginate

HEADER = Strip(30, print)
runs = st.lists(st.lists(st.tuples(st.floats(1, 200), st.floats(0, 20), st.booleans()), min_size=1, max_size=6))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(runs)
def test_strips_keep_their_order_stay_on_the_page_and_are_parted_only_where_they_must_be(runs):
    runs = [
        [
            Strip(height, print, gap, keeps_with_next=index < len(run), repeated_header=(HEADER,) * is_row)
            for index, (height, gap, is_row) in enumerate(run, 1)
        ]
        for run in runs
    ]
    strips = [strip for run in runs for strip in run]
    pages = paginate(strips)

    page_of = {id(strip): number for number, page in enumerate(pages) for _, strip in page if strip is not HEADER}
    assert list(page_of) == list(map(id, strips))
    assert all(top + strip.height <= HEIGHT + 1e-6 for page in pages for top, strip in page)
    assert not any(page[0][1].repeated_header for page in pages[1:])
    for run in runs:
        if sum(strip.height + strip.gap for strip in run) + HEADER.height <= HEIGHT:
            assert len({page_of[id(strip)] for strip in run}) == 1
