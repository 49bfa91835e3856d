"""Has gdb evaluate the checks of one program of GCC's guality suite, each at the first stop on its line."""

import json

import gdb


def check(source: str, checks: list[tuple[int, str, str]]) -> None:
    """Prints a list that holds "right", "wrong" or "unavailable" for each line, expression and expected value."""
    verdicts = ["unavailable"] * len(checks)
    lines = {gdb.Breakpoint(source=source, line=line).number: line for line in {check[0] for check in checks}}

    def on_stop(event: gdb.StopEvent) -> None:
        for stop in getattr(event, "breakpoints", []):
            stop.enabled = False
            for index, (line, expression, expected) in enumerate(checks):
                if line == lines[stop.number]:
                    verdicts[index] = judge(expression, expected)

    gdb.events.stop.connect(on_stop)
    gdb.execute("run", to_string=True)
    while gdb.selected_inferior().pid and any(stop.enabled for stop in gdb.breakpoints()):
        gdb.execute("continue", to_string=True)
    print("\n" + json.dumps(verdicts))


def judge(expression: str, expected: str) -> str:
    try:
        if expression.startswith("type:"):
            found = " ".join(gdb.execute(f"ptype {expression[5:]}", to_string=True).split()[2:])
        else:
            found, expected = str(gdb.parse_and_eval(expression)), str(gdb.parse_and_eval(expected))
    except gdb.error:
        return "unavailable"
    return "right" if found == expected else "unavailable" if "<optimized out>" in found else "wrong"
