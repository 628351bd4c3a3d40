"""Importing what a command needs, at the least cost in garbage collection."""

import gc
import sys

import linkwright as lw


def preload(*names: str) -> None:
    """Import these public names, and take what their libraries hold out of the garbage collector's sight.

    Those objects last until the process ends. Scanning them as they are made, and again at exit, would take a fifth
    of a short command. Call this before any code of the user's runs, so that its objects are finalised as usual.
    """
    module_count = len(sys.modules)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        for name in names:
            getattr(lw, name)
        if len(sys.modules) > module_count:
            gc.freeze()
    finally:
        if was_enabled:
            gc.enable()
