#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/events.hpp"

namespace weft::bench {

struct Metric {
  /// Its name in JSON.
  std::string_view key;
  /// Its heading in the table; empty to leave it out.
  std::string_view heading;
  int decimals = 0;
};

inline constexpr Metric kTrafficCut{"traffic_cut_ms", "cut ms", 1};
inline constexpr Metric kSaSilent{"sa_silent_ms", "silent ms", 1};
inline constexpr Metric kMilliseconds{"ms", "median ms", 1};
inline constexpr Metric kSmps{"smps", "SMPs"};
inline constexpr Metric kLftSets{"lft_sets", "LFT sets"};
inline constexpr Metric kCpuSeconds{"cpu_s", "CPU s", 3};
inline constexpr Metric kPeakMegabytes{"peak_mb", "peak MB"};
inline constexpr Metric kBusiestLink{"busiest_link_pairs", "busiest"};
inline constexpr Metric kAllToAll{"all_to_all_bandwidth", "all-to-all", 3};
inline constexpr Metric kRandomBandwidth{"random_bandwidth", "random", 3};
inline constexpr Metric kShiftBandwidth{"shift_bandwidth", "shift", 3};
inline constexpr Metric kPathsBroken{"paths_broken", ""};
inline constexpr Metric kPathsMoved{"intact_paths_moved", "moved"};
inline constexpr Metric kLostSwitchPairs{"unreachable_switch_pairs", ""};
inline constexpr Metric kQueriesPerSecond{"queries_per_s", "queries/s"};
inline constexpr Metric kCounterMads{"counter_mads", "MADs"};
/// 1, where the tables have one and that is allowed.
inline constexpr Metric kCreditLoop{"credit_loop", "credit loop"};

inline constexpr std::array kMetrics{kTrafficCut, kSaSilent,        kMilliseconds,     kSmps,
                                     kLftSets,    kCpuSeconds,      kPeakMegabytes,    kBusiestLink,
                                     kAllToAll,   kRandomBandwidth, kShiftBandwidth,   kPathsBroken,
                                     kPathsMoved, kLostSwitchPairs, kQueriesPerSecond, kCounterMads,
                                     kCreditLoop};

/// One event in one run, by `Metric::key`.
using Sample = std::map<std::string_view, double>;

struct Spread {
  double least;
  double median;
  /// By nearest rank, so with under twenty runs it is the worst.
  double p95;
  double most;
};

/// One event under one manager, over all runs.
struct Outcome {
  std::vector<Sample> samples;
  std::vector<std::string> failures;

  /// Nothing if any run failed: the figures of the others would flatter the manager.
  std::optional<Spread> spread(const Metric& metric) const;
  /// The time that hosts notice: until traffic flowed again or the SA served again, if the event
  /// cut either off, and otherwise until the manager had finished.
  const Metric& headline() const;
  /// "ok", "failed" or "not run".
  std::string_view status() const;
};

struct Contender {
  std::string command;
  std::string program;
  std::map<Event, Outcome> outcomes;
};

struct Results {
  /// The fabric, its size, and the simulator.
  std::string title;
  std::vector<Event> events;
  /// Each has an outcome for each event.
  std::vector<Contender> contenders;

  bool any_failed() const;
  /// The program's name, with its place in the list if that alone does not tell it apart.
  std::string short_name(std::size_t contender) const;
  /// How many times better the first manager's headline is than this one's, such as "1,600x". Empty
  /// unless both have one.
  std::string ratio_label(Event event, std::size_t contender) const;
};

/// What managers are compared by: the outcome's headline, or with slow links the bandwidth.
const Metric& compared_metric(Event event, const Outcome& outcome);

/// Three digits, in milliseconds or seconds.
std::string time_label(double ms);

std::string format_table(const Results& results);

/// The times as an SVG bar chart on a logarithmic scale.
std::string format_chart(const Results& results);

}  // namespace weft::bench
