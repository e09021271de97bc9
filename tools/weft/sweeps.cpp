#include <fmt/chrono.h>

#include <array>
#include <cstdio>
#include <memory>

#include "daemon_link.hpp"
#include "weft/base/text_file.hpp"

namespace weft::cli {
namespace {

constexpr std::array kSweepPhases{"discovery", "routing", "programming", "activation"};

struct SweepsRequest {
  DaemonLink link;
  unsigned last = 20;
  bool follow = false;
  std::string trace_file;
};

/// Chrome's trace format. A phase that ran more than once is drawn as one.
Json sweeps_as_trace(const Json& sweeps) {
  Json events = Json::array();
  const auto add = [&events](const std::string& name, std::int64_t start, const Json& ms,
                             const Json& details) {
    const auto length = static_cast<std::int64_t>(ms.get<double>() * 1000);
    events.push_back({{"name", name},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start},
                      {"dur", length},
                      {"args", details}});
    return start + length;
  };
  events.push_back(
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", "weftsm"}}}});
  std::int64_t previous_end = 0;
  for (const Json& sweep : sweeps) {
    // Slices on one track must not overlap, even if the clock was set back.
    std::int64_t start = std::max(previous_end, sweep.at("started_unix_us").get<std::int64_t>());
    const std::string name =
        fmt::format("sweep {} ({})", plain(sweep.at("number")), plain(sweep.at("cause")));
    previous_end = add(name, start, sweep.at("ms").at("total"), sweep);
    for (const char* phase : kSweepPhases) {
      if (sweep["ms"].at(phase) != 0) start = add(phase, start, sweep["ms"][phase], Json::object());
    }
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ms"}};
}

std::string time_cells(const Json& ms) {
  std::string cells = fmt::format("{:10.1f}", ms.at("total").get<double>());
  for (const char* phase : kSweepPhases)
    cells += fmt::format("{:12.1f}", ms.at(phase).get<double>());
  return cells;
}

void print_sweep_heading() {
  fmt::print("{:>6} {:15} {:9}{:>10}{:>12}{:>12}{:>12}{:>12}{:>9}{:>9}  Found\n", "Sweep",
             "Started", "Cause", "Total ms", "Discovery", "Routing", "Programming", "Activation",
             "Gets", "Sets");
}

void print_sweep_row(const Json& sweep) {
  const std::time_t started = sweep.at("started_unix_us").get<std::time_t>() / 1'000'000;
  fmt::print("{:>6} {:%b %d %H:%M:%S} {:9}{}{:>9}{:>9}  {}{}\n", plain(sweep.at("number")),
             fmt::localtime(started), plain(sweep.at("cause")), time_cells(sweep.at("ms")),
             plain(sweep.at("gets")), plain(sweep.at("sets")),
             sweep.at("succeeded") ? "" : "FAILED ", plain(sweep.at("summary")));
}

void keep_last_sweeps(Json& sweeps, unsigned count) {
  if (sweeps.size() > count) sweeps.erase(sweeps.begin(), sweeps.end() - count);
}

Result<int> follow_sweeps(const SweepsRequest& request, bool json) {
  const auto show = [json](const Json& sweep) {
    json ? fmt::print("{}\n", sweep.dump()) : print_sweep_row(sweep);
  };
  std::optional<Json> early = Json::array();
  const auto heard =
      request.link.listen({"follow"}, std::chrono::seconds{0}, [&](const Json& answer) {
        if (answer.contains("sweeps")) {
          Json sweeps = answer["sweeps"];
          keep_last_sweeps(sweeps, request.last);
          if (!json) print_sweep_heading();
          for (const Json& sweep : sweeps) show(sweep);
          for (const Json& sweep : *early) show(sweep);
          early.reset();
        } else if (early) {
          early->push_back(answer);
        } else {
          show(answer);
        }
        return std::fflush(stdout) == 0;
      });
  if (!heard) return heard.error();
  return 0;
}

Result<int> list_sweeps(const SweepsRequest& request, bool json) {
  if (request.follow && !request.trace_file.empty())
    return fail("--trace and --follow do not go together");
  if (request.follow) return follow_sweeps(request, json);
  auto answer = request.link.ask({"sweeps"});
  if (!answer) return answer.error();
  Json& sweeps = answer->at("sweeps");
  const std::size_t kept = sweeps.size();
  if (!request.trace_file.empty()) {
    if (const auto written = replace_file(request.trace_file, sweeps_as_trace(sweeps).dump());
        !written)
      return written.error();
  }
  keep_last_sweeps(sweeps, request.last);
  if (json) {
    print_json(*answer);
    return 0;
  }
  print_sweep_heading();
  for (const Json& sweep : sweeps) print_sweep_row(sweep);
  for (const auto& percentile : answer->at("percentiles_ms").items()) {
    fmt::print("{:>6} {:25}{}\n", percentile.key(), fmt::format("of the last {}", kept),
               time_cells(percentile.value()));
  }
  return 0;
}

}  // namespace

Command sweeps_command() {
  const auto request = std::make_shared<SweepsRequest>();
  return {"sweeps", "List a running weftsm's recent sweeps by phase, with percentiles",
          request->link.arguments({
              {"-n,--last", &request->last, "How many to list; the daemon keeps 1000"},
              {"-f,--follow", &request->follow,
               "Go on to list each new sweep; with --json, one to a line"},
              {"--trace", &request->trace_file,
               "Write all that are kept to a file that Perfetto opens"},
          }),
          [request](bool json) { return list_sweeps(*request, json); }};
}

}  // namespace weft::cli
