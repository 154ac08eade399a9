"""Draws docs/images/speed.svg from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
SERIES = {"blockdsl": "#1f6feb", "cuBLAS or cuDNN": "#9aa4af"}
LEFT, TOP, ROW, UNIT = 160, 56, 34, 300  # pixels; UNIT is Triton's speed


def ratios():
    """Each workload's speed under blockdsl and the library, as a ratio to Triton's."""
    table = re.search(r"(?m)(^\|.*\n)+", (DOCS / "benchmarks.md").read_text(encoding="utf-8"))[0]
    for line in table.splitlines()[2:]:
        name, own, triton, library = (cell.strip() for cell in line.split("|")[1:5])
        yield name, [float(rate) / float(triton) for rate in (own, library)]


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{words}</text>'


def bar(x, y, width, colour):
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="12" fill="{colour}"/>'


def draw():
    rows = list(ratios())
    width, bottom = LEFT + 1.75 * UNIT, TOP + ROW * len(rows)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "Speed on an H100, as a ratio to Triton on the same source"),
        f'<path d="M{LEFT + UNIT} {TOP - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        text(LEFT + UNIT, bottom + 14, "Triton", "middle"),
    ]
    for number, (name, colour) in enumerate(SERIES.items()):
        x = LEFT + 100 * number
        parts += bar(x, 28, 12, colour), text(x + 18, 38, name)
    for row, (name, values) in enumerate(rows):
        parts.append(text(LEFT - 8, TOP + ROW * row + 17, name, "end"))
        for number, (value, colour) in enumerate(zip(values, SERIES.values(), strict=True)):
            y = TOP + ROW * row + 13 * number
            parts.append(bar(LEFT, y, value * UNIT, colour))
            parts.append(text(LEFT + max(value, 1) * UNIT + 5, y + 11, f"{value:.2f}"))
    size = f'width="{width:.0f}" height="{bottom + 22}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "images" / "speed.svg").write_text(draw(), encoding="utf-8")
