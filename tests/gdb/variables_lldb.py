"""The same as `read_at_calls` of `variables.py`, through lldb and without the steps."""

import json
import re
from typing import Any, Iterator, Optional

import lldb

MAX_MEMBERS = 4
MAX_DEPTH = 2
POINTERS = lldb.eTypeClassPointer | lldb.eTypeClassReference
NUMBERS = lldb.eTypeClassBuiltin | lldb.eTypeClassEnumeration
STRUCTS = lldb.eTypeClassStruct | lldb.eTypeClassClass


def read_at_calls(functions: list[str], limit: int, _steps: int, scrambled: list[str], output: str) -> None:
    lldb.debugger.SetAsync(False)
    for setting in ["target.disable-aslr false", "target.skip-prologue false", "symbols.enable-external-lookup false"]:
        lldb.debugger.HandleCommand(f"settings set {setting}")
    target = lldb.debugger.GetSelectedTarget()
    target.BreakpointCreateByName("main").SetOneShot(True)
    lldb.debugger.HandleCommand("run")
    process, stops, arguments = target.GetProcess(), [], []
    for function in functions:
        symbols = [found.GetSymbol() for found in target.FindSymbols(function, lldb.eSymbolTypeCode)]
        target.BreakpointCreateBySBAddress(symbols[-1].GetStartAddress())
    while len(stops) < limit and process.Continue().Success() and process.GetState() == lldb.eStateStopped:
        frames = list(process.GetSelectedThread())
        arguments.append(frames[0].FindRegister("rdi").GetValueAsSigned())
        saved = {name: frames[0].FindRegister(name).GetValue() for name in scrambled}
        set_registers(process, dict.fromkeys(scrambled, "1"))
        frames = list(process.GetSelectedThread())
        callers = frames[next(index for index, frame in enumerate(frames) if not frame.IsInlined()) + 1 :]
        stops.append([read_frame(frame) for frame in reversed(callers) if frame.GetFunction().IsValid()])
        set_registers(process, saved)
    with open(output, "w") as file:
        json.dump({"arguments": arguments, "stops": stops, "stepped": []}, file)


def set_registers(process: lldb.SBProcess, values: dict[str, str]) -> None:
    for name, value in values.items():
        process.GetSelectedThread().GetFrameAtIndex(0).FindRegister(name).SetValueFromCString(value)


def read_frame(frame: lldb.SBFrame) -> dict[str, Any]:
    place = frame.GetLineEntry()
    values: dict[str, Optional[str]] = {}
    for variable in frame.GetVariables(True, True, False, False):
        line = variable.GetDeclaration().GetLine()
        if variable.GetValueType() == lldb.eValueTypeVariableArgument or line < place.GetLine():
            values.update(parts(f"{variable.GetName()}:{line}", variable.GetNonSyntheticValue(), 0))
    # The hash at the end of a Rust function's name differs between builds.
    function = re.sub(r"::h[0-9a-f]{16}$", "", frame.GetFunctionName())
    return {"function": function, "file": str(place.GetFileSpec()), "line": place.GetLine(), "values": values}


def parts(key: str, value: lldb.SBValue, depth: int) -> Iterator[tuple[str, Optional[str]]]:
    kind = value.GetType().GetCanonicalType().GetTypeClass()
    if kind & STRUCTS:
        for index in range(0 if depth == MAX_DEPTH else value.GetNumChildren(MAX_MEMBERS)):
            member = value.GetChildAtIndex(index)
            yield from parts(f"{key}.{member.GetName()}", member, depth + 1)
    elif kind & (POINTERS | NUMBERS):
        text = value.GetValue() if value.GetError().Success() else None
        yield key, text and (("set" if value.GetValueAsUnsigned() else "null") if kind & POINTERS else text)
