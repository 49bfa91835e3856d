"""Exercises the interpreter, its objects, the compiler and regular expressions. Each phase prints what it computed."""
import re
from collections.abc import Callable, Iterator

state: int = 1


def below(limit: int) -> int:
    global state
    state = (state * 1103515245 + 12345) % 2147483648
    return (state >> 8) % limit


def phase(work: Callable[[], object]) -> None:
    print(work.__name__, work())


@phase
def calls() -> int:
    def choose(n: int, k: int) -> int:
        return 1 if k in (0, n) else choose(n - 1, k - 1) + choose(n - 1, k)

    return choose(22, 9)


@phase
def floats() -> float:
    rows = [[below(100) / 7 for _ in range(110)] for _ in range(110)]
    columns = list(zip(*rows))
    return round(sum(sum(a * b for a, b in zip(row, column)) for row in rows for column in columns), 3)


class Node:
    def __init__(self, key: int) -> None:
        self.key = key
        self.sides: list[Node | None] = [None, None]

    def insert(self, key: int) -> None:
        side = int(key > self.key)
        if child := self.sides[side]:
            child.insert(key)
        else:
            self.sides[side] = Node(key)

    def __iter__(self) -> Iterator[int]:
        yield from self.sides[0] or ()
        yield self.key
        yield from self.sides[1] or ()


@phase
def objects() -> int:
    root = Node(500_000)
    for _ in range(40_000):
        root.insert(below(1_000_000))
    return sum(place ^ key for place, key in enumerate(root))


@phase
def strings() -> tuple[int, list[tuple[str, int]]]:
    words = ["".join(chr(97 + below(7)) for _ in range(2 + below(5))) for _ in range(50_000)]
    counts: dict[str, int] = {}
    for _ in range(4):
        for word in " ".join(sorted(words)).upper().replace("AB", "-").split():
            counts[f"{word:>7}"] = counts.get(f"{word:>7}", 0) + 1
    return len(set(words)), sorted(counts.items(), key=lambda entry: -entry[1])[:3]


@phase
def big_numbers() -> int:
    product = 1
    for factor in range(1, 12_000):
        product *= factor
    return (product * product // (product + 7) + pow(3, product % 2**1500, 2**1500 - 1)) % 1_000_003


@phase
def patterns() -> int:
    with open("Lib/argparse.py", encoding="utf-8") as file:
        text = file.read()
    expressions = [r"def (\w+)\((.*?)\)", r"\b[a-z]+_[a-z]+\b", r"'[^'\n]*'", r"(?m)^\s*(if|for|while)\b.*:$"]
    return sum(len(re.findall(expression, text)) for expression in expressions * 12)


@phase
def compiler() -> int:
    with open("Lib/_pydecimal.py", encoding="utf-8") as file:
        text = file.read()
    return sum(len(compile(text, "decimal", "exec").co_code) for _ in range(5))
