"""The two papers' features as pure functions of uint8 arrays."""

from scenedex_workers.vision.codes import llbp, lmbp_lt, mct, mct9
from scenedex_workers.vision.corners import corners, segment
from scenedex_workers.vision.descriptor import describe
from scenedex_workers.vision.gist import gist

__all__ = ["corners", "describe", "gist", "llbp", "lmbp_lt", "mct", "mct9", "segment"]
