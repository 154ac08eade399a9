"""Draws docs/images/speed.svg from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
LEFT, TOP, ROW, UNIT = 250, 36, 18, 120  # pixels; UNIT is Triton's speed


def ratios():
    """Each workload's speed as a ratio to Triton's, the highest first."""
    table = re.search(r"(?m)(^\|.*\n)+", (DOCS / "benchmarks.md").read_text(encoding="utf-8"))[0]
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:])
    return sorted(((row[0], float(row[3])) for row in rows), key=lambda row: -row[1])


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{words}</text>'


def draw():
    rows = ratios()
    width, bottom = LEFT + rows[0][1] * UNIT + 45, TOP + ROW * len(rows)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "Speed on an H100, as a ratio to Triton on the same source"),
    ]
    for row, (name, ratio) in enumerate(rows):
        y = TOP + ROW * row
        parts += (
            text(LEFT - 8, y + 11, name, "end"),
            f'<rect x="{LEFT}" y="{y}" width="{ratio * UNIT:.0f}" height="13" fill="#1f6feb"/>',
            text(LEFT + max(ratio, 1) * UNIT + 5, y + 11, f"{ratio:.2f}"),
        )
    parts += (
        f'<path d="M{LEFT + UNIT} {TOP - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        text(LEFT + UNIT, bottom + 14, "Triton", "middle"),
    )
    size = f'width="{width:.0f}" height="{bottom + 22}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "images" / "speed.svg").write_text(draw(), encoding="utf-8")
