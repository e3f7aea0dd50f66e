"""How much our servers take on."""

from dataclasses import dataclass

from dvc_tf.errors import DvcError

MAX_BATCH = 64
"""The most videos in one request of features."""
IDLE_SECONDS = 20.0
"""A connection ends after this long without a whole request head or a gRPC call, or when its body stalls."""
SLOWEST_BYTES_A_SECOND = 10_000
"""A body that falls IDLE_SECONDS behind this rate gets 504."""
MAX_VIDEO_SECONDS = 4 * 3600


@dataclass(frozen=True)
class Limits:
    """Bounds on one request's size in MiB, on the requests in hand, and on one's seconds from its arrival."""

    max_body_mb: float = 128
    max_queue: int = 64
    timeout: float = 120

    def __post_init__(self) -> None:
        # gRPC counts a message's bytes, and TF Serving its milliseconds, in 32 bits.
        for name, most in (("max_body_mb", 2047), ("max_queue", 10_000), ("timeout", 86_400)):
            if not 0 < getattr(self, name) <= most:
                raise DvcError(f"{name} must be above 0 and at most {most}, not {getattr(self, name)}")

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 2**20)


VIDEO_LIMITS = Limits(max_body_mb=2000, max_queue=16, timeout=3600)
