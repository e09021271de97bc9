#include "bench/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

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

const Metric& Outcome::headline() const {
  if (spread(kTrafficCut)) return kTrafficCut;
  return spread(kSaSilent) ? kSaSilent : kMilliseconds;
}

const Metric& compared_metric(Event event, const Outcome& outcome) {
  return event == Event::kSlowLinks ? kAllToAll : outcome.headline();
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

std::string Results::short_name(std::size_t contender) const {
  const std::string& program = contenders[contender].program;
  if (std::ranges::count(contenders, program, &Contender::program) == 1) return program;
  return fmt::format("{} #{}", program, contender + 1);
}

std::string Results::ratio_label(Event event, std::size_t contender) const {
  const Outcome& reference = contenders.front().outcomes.at(event);
  const Outcome& outcome = contenders[contender].outcomes.at(event);
  const auto first = reference.spread(compared_metric(event, reference));
  const auto other = outcome.spread(compared_metric(event, outcome));
  if (contender == 0 || !first || !other || first->median <= 0 || other->median <= 0) return "";
  const double ratio =
      event == Event::kSlowLinks ? first->median / other->median : other->median / first->median;
  if (ratio < 9.95) return fmt::format("{:.{}f}x", ratio, ratio < 1 ? 2 : 1);
  return fmt::format("{}x", fmt::group_digits(std::llround(ratio)));
}

std::string time_label(double ms) {
  if (ms < 999.5) return fmt::format("{:.3g} ms", ms);
  return ms < 99'950 ? fmt::format("{:.3g} s", ms / 1000) : fmt::format("{:.0f} s", ms / 1000);
}

}  // namespace weft::bench
