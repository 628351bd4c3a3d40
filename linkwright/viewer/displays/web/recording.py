"""A viser scene that is recorded into an HTML page, and opens no port."""

import threading
from typing import Any

import viser
from viser._viser import InitialCameraConfig
from viser.infra import Message, WebsockMessageHandler

from linkwright.viewer.displays.web.scene import FIELD_OF_VIEW, CameraView, set_lighting


class _MessageSink(WebsockMessageHandler):
    """Stands where viser's socket server would, and keeps every message for the page."""

    def __init__(self) -> None:
        super().__init__()
        self.serializer = self.get_message_serializer(lambda _: True)

    def queue_message(self, message: Message) -> None:
        self.serializer._insert_message(message)

    def get_message_buffer(self) -> Any:
        return self

    def remove_entity_state_from_buffer(self, *_: str) -> None:
        """A recording keeps the past of a node that is replaced."""


class SceneRecording(viser.ViserServer):
    """Draw into `scene`, let time pass with `wait`, and get the page from `html`.

    viser records only from a server, and a server always listens. Saving a report should not open a port, so this one
    skips the server's own start, and has just the members that its scene uses.
    """

    def __init__(self) -> None:
        self._sink = _MessageSink()
        self._websock_server = self._sink  # type: ignore[assignment]
        self._scene_lifecycle_lock = threading.RLock()
        self._initial_camera = InitialCameraConfig(self._sink.queue_message)
        self.scene = viser.SceneApi(self, thread_executor=None, event_loop=None)  # type: ignore[arg-type]
        self.scene.set_up_direction("+z")
        set_lighting(self.scene)

    def look_from(self, view: CameraView) -> None:
        """Set the camera with which the page opens."""
        self.initial_camera.fov = FIELD_OF_VIEW
        self.initial_camera.position, self.initial_camera.look_at = view

    def wait(self, seconds: float) -> None:
        """Keep the scene as it is for that long."""
        self._sink.serializer.insert_sleep(seconds)

    def html(self) -> str:
        """End the recording, and return a page that plays it."""
        return self._sink.serializer.as_html()
