"""Drawing a run as a GIF, a strip of stills, an MP4 video, or a 3-D playback."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from linkwright.core.errors import InputError, missing_extra
from linkwright.core.files import write_atomically
from linkwright.trajectory import Trajectory
from linkwright.viewer.displays.pybullet.camera import Camera
from linkwright.viewer.framing import states_to_frame
from linkwright.viewer.moment import free_objects_at

_STILL_COUNT = 6
_MAX_PLAYBACK_POSES = 100_000  # of links, over all frames; each takes about 50 bytes
_MAX_GIF_PIXELS = 1_000_000_000  # over all frames, since a GIF is held in memory


def render(
    run: Trajectory,
    path: str | os.PathLike[str],
    *,
    size: Sequence[int] | NDArray[np.integer] = (480, 360),
    fps: float = 20,
    speed: float = 1.0,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> None:
    """Draw a run into an animation, an image, a video or a web page. No display is needed.

    The camera is placed automatically and follows the robot. Terrain and objects are drawn too.

    Args:
        run: The run, from `simulate`, `predict` or `load_run`.
        path: The file to write. Its suffix chooses the format: ".gif" for an animation that loops, ".png" for six
            evenly spaced stills in two rows, ".mp4" for a video, which needs the `video` extra, or ".html" for a 3-D
            playback with a time slider, which any browser opens without a network.
        size: The (width, height) of one frame or still, each from 16 to 4096 pixels. For an MP4 they are rounded up
            to even numbers. A playback fills the browser's window instead.
        fps: Frames per second of playback, from 0.1 to 100. A GIF's frame time is rounded to hundredths of a second,
            and is at least 0.02 s. It has no effect on a PNG.
        speed: Simulated seconds per second of playback, above 0. It has no effect on a PNG.
        progress: Called as `progress(done, total)` after each frame, with numbers of frames.

    Raises:
        InputError: An argument is wrong, the `video` extra is missing, a GIF would have more than 10⁹ pixels over all
            its frames, or the file cannot be written.
    """
    path = Path(path)
    suffix = check_format(path)
    if not isinstance(run, Trajectory):
        raise InputError(f"render: {run!r} is not a run; get one from simulate, predict or load_run")
    if not (len(size) == 2 and 16 <= min(size) <= max(size) <= 4096 and 0.1 <= fps <= 100 and 0 < speed < np.inf):
        raise InputError("render: give a size from 16 to 4096 pixels, an fps from 0.1 to 100, and a speed above 0")

    if suffix == ".html":
        from linkwright.viewer.playback import playback_html

        page = playback_html(run, speed=speed, fps=fps, max_poses=_MAX_PLAYBACK_POSES)
        with write_atomically(path) as stream:
            stream.write(page.encode())
        progress(1, 1)
        return

    width, height = size
    if suffix == ".mp4":  # the codec needs even sides
        width += width % 2
        height += height % 2
    if suffix == ".gif":  # a GIF counts time in hundredths of a second
        fps = 100 / max(2, round(100 / fps))
    frame_count = _STILL_COUNT if suffix == ".png" else 1 + round(run.time[-1] / speed * fps)
    if suffix == ".gif" and frame_count * width * height > _MAX_GIF_PIXELS:
        raise InputError(f"{path}: {frame_count} frames are too many for a GIF; raise the speed, or write an .mp4")

    camera = Camera(run.scenario, states_to_frame(run), (width, height))
    frames = _draw_frames(run, camera, frame_count, progress)
    with write_atomically(path) as stream:
        if suffix == ".png":
            _write_stills(stream, frames, (width, height))
        elif suffix == ".gif":
            _write_gif(stream, frames, fps)
        else:
            _write_mp4(stream, frames, (width, height), fps)


def check_format(path: Path) -> str:
    """Return the path's suffix in lower case, or raise an `InputError` if `render` cannot write that format."""
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".png", ".mp4", ".html"):
        raise InputError(f"{path}: cannot draw into that kind of file; end the name with .html, .gif, .png or .mp4")
    if suffix == ".mp4":
        with missing_extra("video", "MP4"):
            import imageio_ffmpeg  # noqa: F401
    return suffix


def _draw_frames(
    run: Trajectory, camera: Camera, frame_count: int, progress: Callable[[int, int], object]
) -> Iterator[Image.Image]:
    """Yield frames at even times. If they are few, the camera also follows in between, to keep the trail smooth."""
    updates_per_frame = 1 + 100 // frame_count
    times = np.linspace(0, run.time[-1], 1 + updates_per_frame * (frame_count - 1))
    for update, row in enumerate(np.searchsorted(run.time, times - 1e-12)):
        if update % updates_per_frame == 0:
            yield camera(run.time[row], run.posture[row], free_objects_at(run, row))
            progress(1 + update // updates_per_frame, frame_count)
        else:
            camera.follow(run.posture[row])


def _write_stills(stream: BinaryIO, frames: Iterator[Image.Image], size: tuple[int, int]) -> None:
    width, height = size
    rows = np.reshape(list(frames), (2, -1, height, width, 3))
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(stream, "PNG")


def _write_gif(stream: BinaryIO, frames: Iterator[Image.Image], fps: float) -> None:
    first = next(frames).quantize(96, Image.Quantize.MAXCOVERAGE)
    rest = (frame.quantize(palette=first, dither=Image.Dither.NONE) for frame in frames)
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)


def _write_mp4(stream: BinaryIO, frames: Iterator[Image.Image], size: tuple[int, int], fps: float) -> None:
    import imageio_ffmpeg

    with tempfile.TemporaryDirectory() as folder:
        video_path = Path(folder) / "run.mp4"
        writer = imageio_ffmpeg.write_frames(
            str(video_path), size, fps=fps, macro_block_size=2, quality=7, ffmpeg_log_level="error"
        )
        writer.send(None)  # starts the generator
        for frame in frames:
            writer.send(frame.tobytes())
        writer.close()
        stream.write(video_path.read_bytes())
