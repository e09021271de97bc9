#include "bench/results.hpp"

#include <algorithm>

namespace weft::bench {

std::optional<Spread> Outcome::spread(const Metric& metric) const {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (sample.contains(metric.key)) values.push_back(sample.at(metric.key));
  }
  if (values.empty() || !failures.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  const std::size_t count = values.size();
  return Spread{values.front(), (values[(count - 1) / 2] + values[count / 2]) / 2,
                values[(count * 95 + 99) / 100 - 1], values.back()};
}

std::string_view Outcome::status() const {
  if (!failures.empty()) return "failed";
  return samples.empty() ? "not run" : "ok";
}

bool Results::any_failed() const {
  for (const Contender& contender : contenders) {
    for (const auto& [event, outcome] : contender.outcomes) {
      if (!outcome.failures.empty()) return true;
    }
  }
  return false;
}

}  // namespace weft::bench
