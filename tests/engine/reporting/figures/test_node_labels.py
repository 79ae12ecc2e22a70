from itertools import combinations

import pytest

from engine.reporting.figures.fonts import create_metrics
from engine.reporting.figures.layers import Box
from engine.reporting.figures.node_labels import LabelRequest, place_labels

LONG_NAMES = ["ビフィドバクテリウム属の相対存在量", "1-palmitoyl-2-arachidonoyl-GPC in fasting plasma, batch "]


@pytest.mark.parametrize("stem", LONG_NAMES)
def test_long_names_are_shortened_until_every_node_has_one(stem):
    step = 7 * create_metrics().line_height
    nodes = [
        LabelRequest(k, f"{stem}{k}", step * (1 + k % 4), 60 * (1 + k // 4), 10, k < 4, False, False) for k in range(12)
    ]
    labels = place_labels(nodes, create_metrics(), Box(0, 0, 5 * step, 240))
    assert len(labels) == 12 and all(label.lines[-1].endswith(str(label.node)) for label in labels)
    boxes = [label.box for label in labels] + [Box(node.x - 9, node.y - 9, 18, 18) for node in nodes]
    assert not any(
        (one.left < other.right and other.left < one.right and one.top < other.bottom and other.top < one.bottom)
        for one, other in combinations(boxes, 2)
    )


def test_a_label_keeps_its_whole_name_if_there_is_room_and_avoids_its_links():
    (label,) = place_labels(
        [LabelRequest(0, "Faecalibacterium sp.", 200, 100, 10, False, True, False)],
        create_metrics(),
        Box(0, 0, 400, 200),
    )
    assert label.lines == ["Faecalibacterium sp."] and label.box.bottom < 90
