"""Draws docs/speed.svg from the classification tables in docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = {"fp32": "#0b5394", "int16": "#3d9bd6", "int8": "#e69138"}
LEFT, TOP, UNIT, BAR = 130, 56, 240, 12  # pixels; UNIT is the length of a ratio of 1


def ratios(page: str, precision: str) -> dict[str, float]:
    """The column "ratio, C++" of the table under the precision's heading, by workload."""
    table = re.split(r"\n#", page.partition(f"### {precision}")[2])[0]
    rows = [
        [cell.strip("* ") for cell in line.split("|")[1:-1]] for line in table.splitlines() if "|" in line
    ]
    column = rows[0].index("ratio, C++")
    return {row[0]: float(row[column]) for row in rows[2:]}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    series = {precision: ratios(page, precision) for precision in COLOURS}
    group = BAR * (len(series) + 1)
    bottom = TOP + group * len(series["fp32"])
    parts = [text(12, 20, "DistilBERT: attend's speed over that of the fastest peer in its class")]
    for i, (precision, colour) in enumerate(COLOURS.items()):
        parts += [bar(LEFT + 80 * i, 32, BAR, colour), text(LEFT + 80 * i + 18, 42, precision)]
        for j, ratio in enumerate(series[precision].values()):
            y = TOP + j * group + i * BAR
            parts += [
                bar(LEFT, y, ratio * UNIT, colour),
                text(LEFT + ratio * UNIT + 4, y + 10, f"{ratio:.2f}"),
            ]
    parts += [text(LEFT - 8, TOP + j * group + 22, name, "end") for j, name in enumerate(series["fp32"])]
    parts += [
        f'<path d="M{LEFT + UNIT} {TOP - 4}V{bottom - 4}" stroke="black" stroke-dasharray="4 3"/>',
        text(LEFT + UNIT, bottom + 10, "the peer", "middle"),
    ]
    size = f'width="{LEFT + 2 * UNIT + 50}" height="{bottom + 22}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    (DOCS / "speed.svg").write_text("\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
