#include "estimators/estimator.h"

#include <map>
#include <utility>

namespace metaridge {
namespace {

std::map<std::string, std::unique_ptr<const Estimator>>&
get_estimator_registry() {
  static std::map<std::string, std::unique_ptr<const Estimator>> registry;
  return registry;
}

}  // namespace

EstimatorRegistration::EstimatorRegistration(
    const std::string& method, std::unique_ptr<const Estimator> estimator) {
  get_estimator_registry()[method] = std::move(estimator);
}

const Estimator& get_estimator(const std::string& method) {
  return *get_estimator_registry().at(method);
}

Matrix tabulate_trace(const std::vector<TraceRow>& trace) {
  Matrix out(trace.size(), 2);
  for (Index i = 0; i < out.rows(); ++i)
    out.row(i) << trace[i].objective, trace[i].gap;
  return out;
}

}  // namespace metaridge
