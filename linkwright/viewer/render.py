"""A run as a GIF, a strip of stills, or an MP4 video."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from linkwright.core.errors import InputError, missing_extra
from linkwright.core.files import write_atomically
from linkwright.trajectory import Trajectory
from linkwright.viewer.displays.pybullet.camera import Camera

_STILLS = 6
_MOST_PIXELS = 1_000_000_000  # of a GIF, which is held in memory


def render(
    run: Trajectory,
    path: str | os.PathLike[str],
    *,
    size: tuple[int, int] = (480, 360),
    fps: float = 20,
    speed: float = 1.0,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> None:
    """Draw a run, with no display. The name's ending decides the format: .gif, .png or .mp4."""
    path = Path(path)
    kind = check_format(path)
    if not isinstance(run, Trajectory):
        raise InputError(f"render: {run!r} is not a run; get one from simulate, predict or load_run")
    if not (len(size) == 2 and 16 <= min(size) <= max(size) <= 4096 and 0.1 <= fps <= 100 and 0 < speed < np.inf):
        raise InputError("render: give a size from 16 to 4096 pixels, an fps from 0.1 to 100, and a speed above 0")
    size = (size[0] + size[0] % 2, size[1] + size[1] % 2) if kind == ".mp4" else size  # the codec needs even sides
    fps = 100 / max(2, round(100 / fps)) if kind == ".gif" else fps  # a GIF counts in hundredths of a second
    count = _STILLS if kind == ".png" else 1 + round(run.time[-1] / speed * fps)
    if kind == ".gif" and count * size[0] * size[1] > _MOST_PIXELS:
        raise InputError(f"{path}: {count} frames are too many for a GIF; raise the speed, or write an .mp4")
    camera = Camera(run.scenario, run.posture[:: 1 + len(run.time) // 100], size)

    def frames() -> Iterator[Image.Image]:
        between = 1 + 100 // count  # so that the trail is whole
        times = np.linspace(0, run.time[-1], 1 + between * (count - 1))
        for number, row in enumerate(np.searchsorted(run.time, times - 1e-12)):
            if number % between:
                camera.follow(run.posture[row])
            else:
                yield camera(run.time[row], run.posture[row])
                progress(1 + number // between, count)

    with write_atomically(path) as stream:
        if kind == ".png":
            rows = np.reshape(list(frames()), (2, -1, size[1], size[0], 3))
            Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(stream, "PNG")
        elif kind == ".gif":
            images = frames()
            first = next(images).quantize(96, Image.Quantize.MAXCOVERAGE)
            rest = (image.quantize(palette=first, dither=Image.Dither.NONE) for image in images)
            first.save(stream, "GIF", save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
        else:
            stream.write(_video(frames(), size, fps))


def check_format(path: Path) -> str:
    """The ending, if it can be written."""
    if (kind := path.suffix.lower()) not in (".gif", ".png", ".mp4"):
        raise InputError(f"{path}: cannot draw into that kind of file; end the name with .gif, .png or .mp4")
    if kind == ".mp4":
        with missing_extra("video", "MP4"):
            import imageio_ffmpeg  # noqa: F401
    return kind


def _video(frames: Iterator[Image.Image], size: tuple[int, int], fps: float) -> bytes:
    import imageio_ffmpeg

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "run.mp4"
        writer = imageio_ffmpeg.write_frames(
            str(draft), size, fps=fps, macro_block_size=2, quality=7, ffmpeg_log_level="error"
        )
        writer.send(None)
        for frame in frames:
            writer.send(frame.tobytes())
        writer.close()
        return draft.read_bytes()
