"""A wheeled robot that follows a path on the ground."""

from linkwright.controllers.feedback import FeedbackConfig


class PathFollower(FeedbackConfig):
    """The keys of the kind of controller `path`."""
