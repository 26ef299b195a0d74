// The exception for data that cannot support what was asked.
#ifndef METARIDGE_RUNTIME_ERROR_H
#define METARIDGE_RUNTIME_ERROR_H

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace metaridge {

// `what()` is a code, from which R formats the message with `counts`.
struct EstimationError : std::runtime_error {
  explicit EstimationError(const std::string& code,
                           std::vector<double> counts = {})
      : std::runtime_error(code), counts(std::move(counts)) {}

  std::vector<double> counts;
};

}  // namespace metaridge

#endif
