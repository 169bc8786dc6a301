"""The shapes of the built-in shop's products, as layers on a 100 by 100 canvas."""

import math
from typing import Literal, NamedTuple

Points = list[tuple[float, float]]


class Layer(NamedTuple):
    """A filled shape or, given a width, a line."""

    paint: Literal["cloth", "trim", "shade", "light", "white", "ink"]
    points: Points
    width: float = 0
    front_only: bool = False


def path(text: str) -> Points:
    """Reads "x,y x,y ...". A point after `~` is the control point of a quadratic curve."""
    points: Points = []
    control = None
    for word in text.split():
        x, y = map(float, word.lstrip("~").split(","))
        if word.startswith("~"):
            control = (x, y)
        elif control:
            start, steps = points[-1], [i / 16 for i in range(1, 17)]
            xs, ys = (
                [(1 - t) ** 2 * a + 2 * t * (1 - t) * b + t * t * c for t in steps]
                for a, b, c in zip(start, control, (x, y), strict=True)
            )
            points += zip(xs, ys, strict=True)
            control = None
        else:
            points.append((x, y))
    return points


def mirror(text: str) -> Points:
    """A left half, followed by its mirror image."""
    left = path(text)
    return left + [(100 - x, y) for x, y in reversed(left)]


def disc(x: float, y: float, radius: float) -> Points:
    angles = [i * math.tau / 48 for i in range(49)]
    return [(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles]


def _pair(layer: Layer) -> list[Layer]:
    return [layer, layer._replace(points=[(100 - x, y) for x, y in layer.points])]


def _buttons(*heights: float) -> list[Layer]:
    return [Layer("trim", disc(50, y, 3), front_only=True) for y in heights]


OUTLINES = {
    "bag": [
        Layer("cloth", mirror("33,40 ~32,13 50,13"), 3.6),
        Layer("cloth", mirror("50,36 23,36 ~19,36 18.5,40 13,80 ~12,88 20,88 50,88")),
        Layer("shade", mirror("50,36 23,36 ~19,36 18.5,40 17,52 ~22,63 50,64")),
        Layer("light", mirror("20,51 ~25,60 50,61"), 0.6),
        Layer("shade", mirror("50,36 46,36 46,73 50,76"), front_only=True),
        Layer("trim", mirror("50,56 42,56 42,69 50,69"), 3.4, True),
        Layer("trim", path("50,57 50,65"), 2, True),
        *_pair(Layer("trim", disc(33, 41, 2.3))),
    ],
    "shoe": [
        Layer(
            "cloth",
            path("10,69 ~6,50 12,29 ~25,37 37,26 ~42,24 44,30 ~54,47 76,51 ~94,54 93,69"),
        ),
        Layer("shade", path("9,69 ~7,56 9,46 ~24,50 25,69")),
        Layer("shade", path("76,51 ~94,54 93,69 71,69 ~70,57 76,51")),
        Layer("light", path("12,33 ~25,41 38,30"), 0.7),
        Layer("shade", path("45,32 ~49,38 56,43 43,67 31,67")),
        Layer("white", path("8,67 93,67 ~97,76 88,77 12,77 ~7,77 8,67")),
        Layer("shade", path("10,74 92,74"), 0.7),
        Layer("trim", path("42,41 53,46.5 47.5,58 36.5,52.5 42,41"), 3.2, True),
        Layer("trim", path("47,44 44,50.5"), 1.8, True),
    ],
    "shirt": [
        Layer(
            "cloth", mirror("50,13 41,13 26,19 ~21,21 18,27 8,44 21,51 28,40 27,86 ~38,91 50,89")
        ),
        Layer("shade", mirror("50,13 41,13 50,26")),
        Layer("shade", mirror("50,26 47,26 47,89 50,89"), front_only=True),
        *_pair(Layer("shade", path("25,20 ~29,30 28,40"), 0.7)),
        *_pair(Layer("shade", path("10,41 8,44 21,51 23,48"))),
        *_pair(Layer("white", path("41,11 50,25 42,30 36,16"), front_only=True)),
        Layer("light", path("58,39 68,39 68,49 63,51 58,49 58,39"), 0.6, True),
        *_buttons(35, 46, 57, 68, 79),
    ],
    "dress": [
        Layer(
            "cloth",
            mirror("50,21 ~43,21 41,8 35,9 ~37,21 33,27 39,43 ~26,62 18,86 ~34,94 50,93"),
        ),
        *_pair(Layer("shade", path("43,47 ~34,68 29,90 33,91 ~37,68 43,47"))),
        Layer("shade", mirror("50,47 48.5,93 50,93")),
        Layer("light", mirror("20,83 ~35,90.5 50,89.5"), 0.6),
        Layer("trim", mirror("50,40 37.5,39.5 36.5,46.5 50,47")),
        Layer("trim", disc(50, 43.5, 4.4), front_only=True),
    ],
    "skirt": [
        Layer("cloth", mirror("50,19 33,18 32,26 ~20,50 12,77 ~30,86 50,85")),
        Layer("shade", mirror("50,19 33,18 32,26 50,27")),
        *_pair(Layer("shade", path("37,27 ~28,54 22,81 26,82 ~31,54 37,27"))),
        *_pair(Layer("shade", path("43,27 36,84 39,84.5"))),
        Layer("light", mirror("14,74 ~31,82.5 50,81.5"), 0.6),
        *_buttons(33, 44, 55, 66, 76),
    ],
    "trousers": [
        Layer("cloth", mirror("50,9 32,9 ~27,28 27,45 26,92 43,92 50,39")),
        *_pair(Layer("shade", path("26,87 26,92 43,92 43.6,87"))),
        *_pair(Layer("light", path("40,17 ~39,26 29.5,27"), 0.7)),
        *_pair(Layer("shade", path("38,32 34.5,87"), 0.7)),
        Layer("shade", path("50,16 50,39"), 0.9),
        Layer("trim", mirror("50,10.5 31.3,10.5 29.8,17 50,17")),
        Layer("trim", mirror("50,9.5 45.5,9.5 45.5,18 50,18"), front_only=True),
    ],
    "hat": [
        Layer("cloth", mirror("50,50 ~8,51 6,64 ~10,78 50,79")),
        Layer("shade", mirror("50,55 24,55 ~20,70 50,71")),
        Layer("cloth", mirror("50,26 ~45,26 39,23 ~31,22 29,33 26,59 ~34,66 50,66")),
        Layer("shade", mirror("50,27 37,27 ~42,35 50,35")),
        Layer("light", mirror("10,64 ~14,75 50,76"), 0.6),
        Layer("trim", mirror("50,57 ~35,57 27,50 26,59 ~34,66 50,66")),
    ],
    "jacket": [
        *_pair(Layer("cloth", path("30,18 ~19,20 16,33 8,79 20,81 30,42"))),
        *_pair(Layer("shade", path("9,73 8,79 20,81 21.5,75"))),
        Layer("cloth", mirror("50,10 40,10 38,15 28,19 ~29,50 27,87 50,88")),
        Layer("shade", mirror("50,10 40,10 50,27")),
        *_pair(Layer("shade", path("40,10 50,27 40,33 33,18"), front_only=True)),
        Layer("shade", mirror("50,81 27.3,80 27,87 50,88")),
        Layer("trim", path("50,28 50,86.5"), 3.6, True),
        *_pair(Layer("trim", path("39,58 34,71"), 2.6, True)),
    ],
    "watch": [
        Layer("cloth", mirror("50,5 39,5 ~35,5 35,9 33,50 35,88 ~37,95 50,95")),
        *_pair(Layer("light", path("38,8 36,50 38,88"), 0.5)),
        Layer("trim", path("68,47 74,47 74,53 68,53")),
        Layer("trim", disc(50, 50, 21)),
        Layer("white", disc(50, 50, 15.5), front_only=True),
        *[Layer("ink", disc(x, y, 0.7), front_only=True) for x, y in disc(50, 50, 13)[::4]],
        Layer("ink", path("44,45 50,50 58,42"), 1.3, True),
    ],
}
