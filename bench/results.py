"""Samples, their medians, and the tables and the chart that are made of them."""

import math
import statistics
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from .rows import Row, Sample

CHART_WIDTH, CHART_LABELS, CHART_MARGIN = 760, 290, 80
BAR_HEIGHT, ROW_GAP, LEGEND_HEIGHT = 13, 12, 56
COLOURS = ("#0b7285", "#adb5bd", "#e8a33d", "#9775fa", "#69db7c")


def figure(value: float) -> str:
    """Three significant digits, or all before the point."""
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0) if value else 0}f}"


def rate(per_second: float) -> str:
    scale, prefix = (1e6, " M") if per_second >= 1e6 else (1e3, " k") if per_second >= 1e4 else (1, "")
    return f"{figure(per_second / scale)}{prefix}/s"


def table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


@dataclass
class Results:
    """The first of `names` is ours."""

    heading: str
    names: list[str]
    samples: dict[Row, list[list[Sample]]] = field(default_factory=dict)

    def add(self, row: Row, column: int, sample: Sample) -> None:
        self.samples.setdefault(row, [[] for _ in self.names])[column].append(sample)

    def medians(self, row: Row) -> list[float | None]:
        columns = [[sample.value for sample in samples if sample.value is not None] for samples in self.samples[row]]
        return [statistics.median(values) if values else None for values in columns]

    def cell(self, row: Row, column: int) -> str:
        """What went wrong in any round is shown, whatever the median."""
        samples, median = self.samples[row][column], self.medians(row)[column]
        rates = [sample.per_second for sample in samples if sample.per_second]
        notes = dict.fromkeys(note for sample in samples for note in sample.notes)
        remarks = "; ".join([*([rate(statistics.median(rates))] if rates else []), *notes])
        return ("none" if median is None else f"{figure(median)} {row.unit}") + (f" ({remarks})" if remarks else "")

    def lead(self, row: Row) -> str:
        ours, *theirs = self.medians(row)
        best = min((value for value in theirs if value), default=None)
        if not ours or not best or ours < 0:
            return ""
        return f"{figure(best / ours)}×" if best > ours else f"**{figure(best / ours)}×, behind**"

    def header(self) -> str:
        columns = [self.heading, *self.names, "Best peer ÷ ours"]
        return f"{table_line(*columns)}\n{table_line(*['---'] * len(columns))}"

    def line(self, row: Row) -> str:
        return table_line(row.title, *(self.cell(row, column) for column in range(len(self.names))), self.lead(row))

    def table(self) -> str:
        return "\n".join([self.header(), *map(self.line, self.samples)])


def chart_text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def chart_bar(x: float, y: float, width: float, column: int) -> str:
    colour = COLOURS[column % len(COLOURS)]
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR_HEIGHT - 2}" fill="{colour}"/>'


def chart(results: Results, rows: list[Row]) -> str:
    """A bar is work for each second of CPU, as a share of the best in its row."""
    shapes = [chart_text(10, 18, "Work for each second of broker CPU. Longer is better; each row has its own scale.")]
    for column, name in enumerate(results.names):
        shapes += [chart_bar(10 + 150 * column, 30, 11, column), chart_text(26 + 150 * column, 40, name)]
    y = LEGEND_HEIGHT
    for row in rows:
        costs = results.medians(row)
        shapes.append(chart_text(CHART_LABELS - 8, y + BAR_HEIGHT * len(costs) / 2 + 3, row.title, "end"))
        for column, cost in enumerate(costs):
            width = (CHART_WIDTH - CHART_LABELS - CHART_MARGIN) * min(filter(None, costs)) / cost if cost else 0
            shapes += [chart_bar(CHART_LABELS, y, width, column),
                       chart_text(CHART_LABELS + width + 5, y + 10, rate(1e6 / cost) if cost else "none")]
            y += BAR_HEIGHT
        y += ROW_GAP
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {CHART_WIDTH} {y}" width="{CHART_WIDTH}" '
                      'font-family="sans-serif" font-size="12" fill="#212529">',
                      '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def replace_section(page: Path, name: str, text: str) -> None:
    """What stands between <!-- NAME --> and <!-- end -->."""
    before, start, rest = page.read_text().partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise OSError(f"{page} has no <!-- {name} --> with an <!-- end --> behind it")
    page.write_text(f"{before}{start}{text}\n{end}{after}")
