"""Lists the user's own functions, for profilers that name a frame's file without its folder."""

import gc
import os
import sys
import traceback
from functools import cache
from types import CodeType, FunctionType

from opclock.model.frames import USERS_FUNCTIONS, is_library_file


def users_functions() -> dict[str, str]:
    """An argument for the mark of a step. It holds each as ``file:line``, joined by slashes."""
    codes = [found.__code__ for found in gc.get_objects() if type(found) is FunctionType]
    codes += [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
    waiting = [code for code in codes if _is_users(code.co_filename)]
    places = set()
    while waiting:
        code = waiting.pop()
        places.add(f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}")
        waiting += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    # These characters would end the profiler's argument.
    listed = sorted(place for place in places if not set(place) & set("#,="))
    return {USERS_FUNCTIONS: "/".join(["", *listed])}


@cache
def _is_users(file: str) -> bool:
    return not is_library_file(file.replace("\\", "/")) and "-packages" not in file
