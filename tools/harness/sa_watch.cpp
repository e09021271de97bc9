#include "harness/sa_watch.hpp"

#include <algorithm>

#include "weft/base/text.hpp"

namespace weft::harness {

Result<SaWatch> SaWatch::start(Simulator& simulator, const Node& host, bool follows,
                               Clock::duration limit) {
  const Result<std::string> program = find_helper("weft_probe");
  if (!program) return program.error();
  auto probe =
      Process::start(simulator.client({*program, follows ? "follow" : "watch"}, {}, &host));
  if (!probe) return probe.error();
  SaWatch watch{*std::move(probe)};
  if (const Result<> served = watch.wait_for_answers({}, limit); !served) return served.error();
  return watch;
}

Result<> SaWatch::wait_for_answers(Clock::time_point since, Clock::duration limit,
                                   const Process* manager) const {
  // One or two may have been on their way from a master that has gone.
  constexpr std::ptrdiff_t kEnough = 5;
  const auto has_ended = [&] { return manager != nullptr && manager->status(); };
  const auto is_served = [&] {
    const auto is_later = [&](Clock::time_point time) { return time > since; };
    return std::ranges::count_if(answers(), is_later) >= kEnough;
  };
  const bool is_over =
      wait_until([&] { return is_served() || probe_->status() || has_ended(); }, limit);
  if (probe_->status()) return probe_->failure();
  if (has_ended()) return manager->failure();
  if (!is_over) return Error{"hung: its SA does not answer"};
  return {};
}

Clock::duration SaWatch::longest_silence() const {
  const std::vector<Clock::time_point> times = answers();
  Clock::duration longest{};
  for (std::size_t next = 1; next < times.size(); ++next) {
    longest = std::max(longest, times[next] - times[next - 1]);
  }
  return longest;
}

std::vector<Clock::time_point> SaWatch::answers() const {
  std::string output = probe_->output();
  output.resize(output.rfind('\n') + 1);
  std::vector<Clock::time_point> times;
  for (const std::string_view line : split(output, "\n")) {
    if (const auto count = parse_unsigned(line, 10))
      times.emplace_back(std::chrono::nanoseconds{*count});
  }
  return times;
}

}  // namespace weft::harness
