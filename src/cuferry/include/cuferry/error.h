#pragma once

#include <stdexcept>
#include <string>

namespace cuferry {

/// Everything that cuferry throws on purpose.
class error : public std::runtime_error {
public:
    explicit error(const std::string& message, int status = 0)
        : std::runtime_error(message), status_(status) {}

    /// The driver's `CUresult`, or 0 where the driver is not the cause.
    int status() const noexcept { return status_; }

private:
    int status_;
};

} // namespace cuferry
