"""The back ends that turn a `Picture` into pixels."""
