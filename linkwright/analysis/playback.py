"""The 3-D playback with which a report or a notebook's display opens."""

from linkwright.core.limits import MB
from linkwright.reports.page import Part, Playback
from linkwright.trajectory import Trajectory

_MAX_BYTES = 20 * MB  # a larger one, which takes detailed meshes, would make a report or a notebook slow to open


def playback_parts(run: Trajectory, ghost: Trajectory | None = None) -> list[Part]:
    """Return the playback of a run, or else a paragraph that says why there is none."""
    try:
        from linkwright.viewer.playback import playback_html

        html = playback_html(run, ghost)
    except Exception as error:  # the results matter more than their picture, whatever is wrong with that
        return [not_drawn(error)]
    if len(html) > _MAX_BYTES:
        return [f"The playback is left out, since it takes {len(html) / MB:.0f} MB; `render` writes it to a file."]
    return [Playback(html)]


def not_drawn(error: Exception) -> str:
    """Return the paragraph that stands in place of a robot that could not be drawn."""
    return f"The robot could not be drawn: {str(error) or type(error).__name__}"
