import base64
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from npusim import Result
from tests import handmade

SAMPLE = Path(__file__).parents[1] / "samples/version1/trace.json"
RESULTS = {"mixed": handmade.mixed, "cpu only": handmade.cpu_only, "from a trace": lambda: Result.read_trace(SAMPLE)}


class Cell(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_cell_has_the_summary_as_text_and_the_timeline(make, tmp_path, monkeypatch):
    for module in ("IPython", "matplotlib.pyplot"):  # a figure of pyplot's would be shown a second time
        monkeypatch.setitem(sys.modules, module, None)
    result = make()
    cell = Cell(result._repr_html_())
    assert [tag for tag, _ in cell.tags] == ["pre", "img"]  # and not the <b> in a layer's name
    assert cell.text.strip() == result.summary()
    result.write_plot(tmp_path / "timeline.png")
    picture = cell.tags[1][1]["src"].removeprefix("data:image/png;base64,")
    assert base64.b64decode(picture) == (tmp_path / "timeline.png").read_bytes()
