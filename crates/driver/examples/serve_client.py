"""Edits one function through `weir serve`, and prints its machine code before and after.

    python3 serve_client.py FILE FUNCTION OLD NEW

OLD becomes NEW in the function's SSA text. The variable WEIR may name the command.
"""

import itertools
import json
import os
import subprocess
import sys
from typing import Any


def main(file: str, function: str, old: str, new: str) -> None:
    command = [os.environ.get("WEIR", "weir"), "serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        ids = itertools.count()

        def call(method: str, **params: str) -> Any:
            assert server.stdin and server.stdout
            request = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            if "error" in reply:
                sys.exit(reply["error"]["message"])
            return reply["result"]

        call("open", file=file)
        print(call("query", query="asm", func=function, format="text"))
        text = call("query", query="ssa", func=function, after="input", format="text")
        call("replace", text=text.replace(old, new))
        print(call("query", query="asm", func=function, format="text"))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
