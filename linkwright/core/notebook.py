"""How a class of a low layer shows itself in Jupyter without importing the viewer or the reports."""

from collections.abc import Callable
from typing import Any, ClassVar


class ShownInNotebooks:
    """A base class whose instances Jupyter shows as HTML.

    That HTML is made by `analysis/notebook.py`, which lies above these classes. `linkwright/__init__.py`, which runs
    before any module of the package, connects the two.
    """

    _notebook_html: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return ShownInNotebooks._notebook_html(self)
