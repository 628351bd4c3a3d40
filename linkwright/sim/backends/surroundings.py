"""What an engine tells a controller of its last step."""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace

from linkwright.core.frames import Frame
from linkwright.world.contacts import Contacts
from linkwright.world.environment import Environment


class StepSurroundings:
    """The implementation of `Surroundings`, which converts nothing until it is read."""

    __slots__ = ("_contacts", "_make_contacts", "_make_objects", "_objects")

    def __init__(self, contacts: Callable[[], Contacts], objects: Callable[[], Mapping[str, Frame]]) -> None:
        self._make_contacts = contacts
        self._make_objects = objects
        self._contacts: Contacts | None = None
        self._objects: Mapping[str, Frame] | None = None

    @property
    def contacts(self) -> Contacts:
        if self._contacts is None:
            self._contacts = self._make_contacts()
        return self._contacts

    @property
    def objects(self) -> Mapping[str, Frame]:
        if self._objects is None:
            self._objects = self._make_objects()
        return self._objects

    def __reduce__(self) -> tuple[object, ...]:
        """Copy and pickle what it holds, and not the world that it would read that from."""
        return partial(SimpleNamespace, contacts=self.contacts, objects=self.objects), ()


def object_frames(environment: Environment, free: Frame | None) -> dict[str, Frame]:
    """Return every object's frame by its name. `free` has one sample of the free objects, or is None without any."""
    frames = {item.name: item.start for item in environment.objects}
    if free is not None:
        for number, item in enumerate(environment.free_objects):
            frames[item.name] = Frame(*(part[0, number] for part in vars(free).values()))
    return frames
