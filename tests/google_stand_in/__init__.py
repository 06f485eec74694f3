"""A loopback server that Google's unpatched clients can talk to."""

from tests.google_stand_in.server import StandIn

__all__ = ["StandIn"]
