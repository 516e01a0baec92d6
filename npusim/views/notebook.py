"""A result as HTML for a notebook's cell."""

import base64
from html import escape

from npusim.results.data import ResultData
from npusim.views.plots import plot_timeline
from npusim.views.style import rendered


def cell_html(result: ResultData, summary: str) -> str:
    """The picture is a PNG, which every viewer of notebooks shows, even if it does not trust the file."""
    picture = base64.b64encode(rendered(plot_timeline(result), "png")).decode()
    # Jupyter would set what lies between two dollar signs as a formula, but not inside <pre>.
    return (
        f"<pre>{escape(summary)}</pre>\n"
        f'<img src="data:image/png;base64,{picture}" alt="The timeline of the run" style="max-width: 100%">'
    )
