"""Markdown tables, padded so that they read well in a terminal too."""

from dataclasses import dataclass, field

VERDICTS = {True: "met", False: "MISSED", None: ""}


@dataclass(frozen=True)
class Figure:
    name: str
    text: str
    met: bool | None = None  # None where there is no target.
    values: dict[str, float] = field(default_factory=dict)  # The numbers behind `text`, for the JSON.


def render(header: list[str], rows: list[list[str]]) -> str:
    cells = [[cell.replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def render_figures(figures: list[Figure]) -> str:
    return render(["Measure", "Result", "Target"], [[f.name, f.text, VERDICTS[f.met]] for f in figures])
