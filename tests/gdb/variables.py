"""Has gdb read a program's variables, for the debugger tests and the benchmark.

Each stop becomes a line of JSON: a list of frames, outermost first. A frame has a function, its file, a line, whether that
line opens the function, and its values. They are keyed by a variable's name and line of declaration, and then by the
way to a member. A value is the text of a number, or null if gdb has none.
"""

import json
import linecache
import re
from typing import Any, Iterator, Optional

import gdb

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
POINTERS = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
MAX_MEMBERS = 4
MAX_DEPTH = 2
# gdb keeps only 16 bits of the line of a declaration or of an inlined call.
LINES = 65536


def read_at_calls(functions: list[str], limit: int, steps: int, scrambled: list[str], output: str) -> None:
    """Reads the callers' frames at the first `limit` calls of any of `functions`, and then the inner frame at `steps` lines.

    It also writes the first argument of each call, by which two runs show that they stop alike. The registers
    `scrambled` hold 1 while the frames are read.
    """
    start()
    gdb.execute("set language c", to_string=True)
    breakpoints = [gdb.Breakpoint(f"*{function}", internal=True) for function in functions]
    gdb.execute("set language auto")
    stops, arguments = [], []
    for breakpoint in breakpoints:
        breakpoint.silent = True
    while len(stops) < limit:
        gdb.execute("continue", to_string=True)
        if not gdb.selected_inferior().pid:
            break
        callee = gdb.newest_frame()
        arguments.append(int(callee.read_register("rdi")))
        saved = {name: int(callee.read_register(name)) for name in scrambled}
        set_registers(dict.fromkeys(scrambled, 1))
        callee = gdb.newest_frame()
        while callee.type() == gdb.INLINE_FRAME:
            callee = callee.older()
        stops.append(read_stack(callee.older(), True))
        set_registers(saved)
    for breakpoint in breakpoints:
        breakpoint.delete()
    stepped = []
    while gdb.selected_inferior().pid and len(stepped) < steps:
        gdb.execute("step", to_string=True)
        if gdb.selected_inferior().pid and gdb.newest_frame().function() is not None:
            stepped.append(read_frame(gdb.newest_frame(), True))
    with open(output, "w") as file:
        json.dump({"arguments": arguments, "stops": stops, "stepped": stepped}, file)


def set_registers(values: dict[str, int]) -> None:
    for name, value in values.items():
        gdb.execute(f"with language c -- set ${name} = {value}")


def read_by_stepping(output: str, all_kinds: bool = False) -> None:
    """Reads all frames at each line, until `main` returns."""
    start()
    with open(output, "w") as lines:
        while gdb.selected_inferior().pid and (stack := read_stack(gdb.newest_frame(), all_kinds)):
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


def read_stack(frame: Optional[gdb.Frame], all_kinds: bool) -> list[dict[str, Any]]:
    stack = []
    while frame is not None:
        if frame.function() is not None:
            stack.append(read_frame(frame, all_kinds))
        frame = frame.older()
    return stack[::-1]


def read_frame(frame: gdb.Frame, all_kinds: bool) -> dict[str, Any]:
    function = frame.function()
    file = function.symtab.fullname() if function.symtab else ""
    line = whole_line(file, function, frame.find_sal().line)
    values: dict[str, Optional[str]] = {}
    # A variable has no value before its declaration has run.
    for symbol in variables(frame):
        if (symbol.is_argument or is_before(file, symbol.line, line)) and (all_kinds or is_integer(symbol.type)):
            values.update(parts(f"{symbol.name}:{symbol.line}", symbol.type, attempt(lambda: symbol.value(frame)), 0))
    # gdb leaves out the parameters of a C++ function only where it is inlined.
    name = re.split(r"\[abi:|(?<=[\w>])\(", function.name)[0]
    return {"function": name, "file": file, "line": line, "opens": line % LINES == function.line, "values": values}


def whole_line(file: str, function: gdb.Symbol, line: int) -> int:
    """In a long file, the function's name tells which of the lines with the same low bits is meant."""
    starts = range(function.line % LINES, len(linecache.getlines(file)), LINES)
    start = next((start for start in starts if function.name in linecache.getline(file, start)), None)
    return line if start is None or len(starts) == 1 else start + (line - start) % LINES


def is_before(file: str, declared: int, line: int) -> bool:
    """Whether a declaration has ended before `line`."""
    distance = (line - declared) % LINES
    between = (linecache.getline(file, number) or ";" for number in range(line - distance, line))
    return distance < LINES // 2 and any(";" in text or text.rstrip().endswith("{") for text in between)


def is_integer(type: gdb.Type) -> bool:
    return type.strip_typedefs().code in INTEGERS


def variables(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    block = frame.block()
    while True:
        yield from (symbol for symbol in block if symbol.is_variable or symbol.is_argument)
        if block.function is not None:
            return
        block = block.superblock


def attempt(read: Any) -> Any:
    try:
        return read()
    except (gdb.error, OverflowError, ValueError):
        return None


def parts(key: str, type: gdb.Type, value: Optional[gdb.Value], depth: int) -> Iterator[tuple[str, Optional[str]]]:
    """Addresses differ between builds, so a pointer stands for whether it is null."""
    type = type.strip_typedefs()
    if type.code == gdb.TYPE_CODE_STRUCT:
        # Which members a Rust enum has depends on its value.
        fields = [] if type.dynamic or depth == MAX_DEPTH else [it for it in type.fields() if hasattr(it, "bitpos")]
        for field in fields[:MAX_MEMBERS]:
            member = None if value is None else attempt(lambda: value[field])
            yield from parts(f"{key}.{field.name}", field.type, member, depth + 1)
    elif type.code in (*INTEGERS, *POINTERS, gdb.TYPE_CODE_FLT):
        yield key, None if value is None else attempt(lambda: None if value.is_optimized_out else text(type, value))


def text(type: gdb.Type, value: gdb.Value) -> str:
    if type.code == gdb.TYPE_CODE_FLT:
        return repr(float(value))
    if type.code in POINTERS:
        address = value if type.code == gdb.TYPE_CODE_PTR else value.referenced_value().address
        return "set" if int(address) else "null"
    return str(int(value))
