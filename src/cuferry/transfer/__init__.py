"""Moving values between host and device."""
