"""Has gdb read a program's integer variables, for the debugger tests and the benchmark.

Each stop becomes a line of JSON: a list of frames, outermost first. A frame has a function, a line, whether that line
opens the function, and its variables, which are keyed by name and line of declaration. A value is a string of digits,
or null if gdb has none.
"""

import json
from typing import Any, Iterator, Optional

import gdb

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)


def read_at_calls(functions: list[str], limit: int, output: str) -> None:
    """Reads the callers' frames at the first `limit` calls of any of `functions`."""
    start()
    for function in functions:
        gdb.Breakpoint(f"*{function}", internal=True).silent = True
    with open(output, "w") as lines:
        for _ in range(limit):
            gdb.execute("continue", to_string=True)
            if not gdb.selected_inferior().pid:
                break
            callee = gdb.newest_frame()
            while callee.type() == gdb.INLINE_FRAME:
                callee = callee.older()
            print(json.dumps(read_stack(callee.older())), file=lines)


def read_by_stepping(output: str) -> None:
    """Reads all frames at each line, until `main` returns."""
    start()
    with open(output, "w") as lines:
        while gdb.selected_inferior().pid and (stack := read_stack(gdb.newest_frame())):
            print(json.dumps(stack), file=lines)
            gdb.execute("step", to_string=True)


def start() -> None:
    # The C library's own debug information, if it is installed, is not under test.
    gdb.execute("set debug-file-directory")
    gdb.execute("set breakpoint always-inserted on")
    connection = gdb.selected_inferior().connection
    if connection is not None and connection.type == "remote":
        # An emulator has started the program already.
        gdb.execute("tbreak main", to_string=True)
        gdb.execute("continue", to_string=True)
        return
    # Values that derive from addresses then differ between two runs, which gives them away.
    gdb.execute("set disable-randomization off")
    gdb.execute("start", to_string=True)


def read_stack(frame: Optional[gdb.Frame]) -> list[dict[str, Any]]:
    stack = []
    while frame is not None:
        if frame.function() is not None:
            line = frame.find_sal().line
            # A variable has no value before its declaration has run.
            declared = (symbol for symbol in integers(frame) if symbol.is_argument or is_before(symbol.line, line))
            values = {f"{symbol.name}:{symbol.line}": read(symbol, frame) for symbol in declared}
            function = frame.function()
            stack.append({"function": function.name, "line": line, "opens": line == function.line, "values": values})
        frame = frame.older()
    return stack[::-1]


def is_before(declared: int, line: int) -> bool:
    """gdb keeps only 16 bits of a declaration's line."""
    return 0 < (line - declared) % 65536 < 32768


def integers(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    block = frame.block()
    while True:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument) and symbol.type.strip_typedefs().code in INTEGERS:
                yield symbol
        if block.function is not None:
            return
        block = block.superblock


def read(symbol: gdb.Symbol, frame: gdb.Frame) -> Optional[str]:
    try:
        value = symbol.value(frame)
        return None if value.is_optimized_out else str(int(value))
    except gdb.error:
        return None
