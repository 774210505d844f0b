from ..value.create import empty, to_device, zeros
from ..value.device_value import revive

__all__ = ["empty", "revive", "to_device", "zeros"]
