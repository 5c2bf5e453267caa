"""A bar chart of ratios, as SVG."""

from itertools import cycle

COLOURS = ["#e69138", "#0b5394", "#3d9bd6", "#6aa84f", "#a64d79"]
LEFT, TOP, UNIT, BAR, KEY = 250, 40, 120, 12, 170  # pixels; UNIT is the length of a ratio of 1


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(names: list[str], series: dict[str, list[str]]) -> str:
    """Each series has a ratio for each name, or a blank."""
    group = BAR * (len(series) + 1)
    bottom = TOP + group * len(names)
    right = LEFT + KEY * len(series)
    parts = [text(LEFT - 8, TOP + (j + 0.5) * group, name, "end") for j, name in enumerate(names)]
    for i, (label, colour) in enumerate(zip(series, cycle(COLOURS))):
        parts += [bar(LEFT + KEY * i, 12, BAR, colour), text(LEFT + KEY * i + 18, 22, label)]
        for j, ratio in enumerate(series[label]):
            y, length = TOP + j * group + i * BAR, round(float(ratio or 0) * UNIT)
            parts += [bar(LEFT, y, length, colour), text(LEFT + length + 4, y + 10, ratio or "not timed")]
            right = max(right, LEFT + length + 50)
    parts += [
        f'<path d="M{LEFT + UNIT} {TOP - 4}V{bottom - 4}" stroke="black" stroke-dasharray="4 3"/>',
        text(LEFT + UNIT, bottom + 10, "the fastest peer", "middle"),
    ]
    size = f'width="{right}" height="{bottom + 22}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
