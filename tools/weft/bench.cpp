#include <unistd.h>

#include <memory>

#include "bench/benchmark.hpp"
#include "command.hpp"
#include "json.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft::cli {
namespace {

struct BenchSettings : bench::Settings {
  std::string chart;
};

Json outcome_as_json(bench::Event event, const bench::Outcome& outcome) {
  Json entry{{"status", outcome.status()}};
  if (!outcome.failures.empty()) entry["failures"] = outcome.failures;
  if (outcome.status() == "ok") entry["headline"] = bench::compared_metric(event, outcome).key;
  for (const bench::Metric& metric : bench::kMetrics) {
    const auto spread = outcome.spread(metric);
    if (!spread) continue;
    entry["runs"] = outcome.samples.size();
    entry[std::string{metric.key}] = {{"min", spread->least},
                                      {"median", spread->median},
                                      {"p95", spread->p95},
                                      {"max", spread->most}};
  }
  return entry;
}

Json results_as_json(const bench::Results& results) {
  Json managers = Json::array();
  for (const bench::Contender& contender : results.contenders) {
    Json events = Json::object();
    for (const auto& [event, outcome] : contender.outcomes) {
      events[std::string{bench::event_name(event)}] = outcome_as_json(event, outcome);
    }
    managers.push_back({{"command", contender.command}, {"events", std::move(events)}});
  }
  return {{"title", results.title}, {"managers", std::move(managers)}};
}

bool can_be_written(const std::string& file) {
  const std::string folder = file.substr(0, file.rfind('/') + 1) + ".";
  const bool is_folder = access((file + "/.").c_str(), F_OK) == 0;
  return !is_folder && access(folder.c_str(), W_OK) == 0;
}

Result<int> run_bench(const BenchSettings& settings, bool json) {
  if (!settings.chart.empty() && !can_be_written(settings.chart)) {
    return fail("{}: not a file in a folder that can be written", printable(settings.chart));
  }
  const Result<bench::Results> ran = bench::run_benchmark(settings);
  if (!ran) return ran.error();
  const bench::Results& results = *ran;
  json ? print_json(results_as_json(results)) : fmt::print("{}", bench::format_table(results));
  if (!settings.chart.empty()) {
    const Result<> drawn = replace_file(settings.chart, bench::format_chart(results));
    if (!drawn) return drawn.error();
  }
  return results.any_failed() ? kFoundFault : 0;
}

}  // namespace

Command bench_command() {
  const auto settings = std::make_shared<BenchSettings>();
  std::vector<Argument> arguments = fabric_arguments(settings->fabric, settings->generator);
  arguments.insert(
      arguments.end(),
      {{"--sm", &settings->managers,
        "A manager's command line, opensm-tuned (ftree) or opensm-quickest (dnup);\n"
        "repeat to compare. The default is weftsm and those two"},
       {"--events", &settings->events,
        "Some of cold, resweep, link_down, link_up, host_down, host_up, switch_down,\n"
        "switch_up, restart, sa_load and slow_links, which are the default, and leaf_down,\n"
        "leaf_up, pod_down, pod_up, links_down, links_up, crash, beside_flaps, beside_hung,\n"
        "failover, handover and counters, with commas; or all"},
       {"-n,--runs", &settings->runs,
        "How often to repeat; each run fails other links and nodes. The default is 3,\n"
        "or as many as fit in 80 s"},
       {"--chart", &settings->chart, "Draw the times in this SVG file"},
       {"--logs", &settings->logs, "Keep the managers' logs in this folder"},
       {"--lanes", &settings->lanes,
        "Verify with the SA's service levels, as lash and dfsssp need"},
       {"--allow-credit-loops", &settings->allow_credit_loops,
        "Mark a manager whose tables have a credit loop, and still show its times"},
       {"--quiet-ms", &settings->quiet_ms,
        "A manager that is idle for this long has finished. The default is 300, or 2500\n"
        "with --loss, and 1 more for every 10 hosts"},
       {"--simulator", &settings->simulator,
        "ibsim, or weftsim, which the next four options imply"},
       {"--loss", &settings->conditions.loss, "weftsim: percent of SMP exchanges that are lost"},
       {"--latency-us", &settings->conditions.latency_us, "weftsim: time for each hop"},
       {"--service-us", &settings->conditions.service_us, "weftsim: a device's time for each SMP"},
       {"--queue-depth", &settings->conditions.queue_depth,
        "weftsim: SMPs that a device holds before it drops more"},
       {"--limit-s", &settings->limit_s, "A manager that is busy for this long has failed"}});
  return {"bench", "Time subnet managers through the same events on a simulated fabric",
          std::move(arguments), [settings](bool json) { return run_bench(*settings, json); }};
}

}  // namespace weft::cli
