"""`DeviceValue`, its parts, and `Mirror`."""
