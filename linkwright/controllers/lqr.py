"""The linear-quadratic regulator."""

from linkwright.controllers.feedback import FeedbackConfig


class Lqr(FeedbackConfig):
    """The keys of the kind of controller `lqr`."""
