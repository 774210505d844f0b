"""Moving values between host and device."""

from .. import _native
from . import hooks

_native.set_hooks(hooks)
