"""Calls one function for `Bench`: its arguments come as JSON, and its result goes as JSON."""

import json
import sys
from contextlib import redirect_stdout
from importlib import import_module

if __name__ == "__main__":
    function = getattr(import_module(sys.argv[1]), sys.argv[2])
    with redirect_stdout(sys.stderr):
        result = function(*json.load(sys.stdin))
    json.dump(result, sys.stdout)
