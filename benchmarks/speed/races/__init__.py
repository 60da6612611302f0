"""A module for each race, found by its file name.

The first line of its docstring is the title of its table. `PEERS` names the distributions that it
needs, and is the only place outside a function where it mentions them. `run(small)` yields a Result
as each is measured, and raises if the answers differ. With `small` it takes a second or two.
"""

import importlib
import pkgutil

RACES = {
    found.name: importlib.import_module(f"{__name__}.{found.name}")
    for found in pkgutil.iter_modules(__path__)
}
