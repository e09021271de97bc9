#include <algorithm>

#include "bench/results.hpp"

namespace weft::bench {
namespace {

struct TableColumn {
  std::string_view heading;
  Metric metric;
  double Spread::*figure = &Spread::median;

  std::size_t width() const { return std::max<std::size_t>(heading.size(), 7) + 1; }
};

std::vector<TableColumn> columns_with_figures(const Contender& contender) {
  std::vector<TableColumn> columns;
  for (const Metric& metric : kMetrics) {
    const auto has_it = [&](const auto& entry) { return entry.second.spread(metric).has_value(); };
    if (metric.heading.empty() ||
        std::none_of(contender.outcomes.begin(), contender.outcomes.end(), has_it)) {
      continue;
    }
    columns.push_back({metric.heading, metric});
    if (metric.key == kMilliseconds.key) columns.push_back({"p95 ms", metric, &Spread::p95});
  }
  return columns;
}

std::string table_row(const Outcome& outcome, const std::vector<TableColumn>& columns) {
  if (!outcome.failures.empty()) return " FAILED: " + outcome.failures.front();
  if (outcome.samples.empty()) return " not run";
  std::string row;
  for (const TableColumn& column : columns) {
    const auto spread = outcome.spread(column.metric);
    const std::string cell =
        spread ? fmt::format("{:.{}f}", *spread.*column.figure, column.metric.decimals) : "-";
    row += fmt::format(" {:>{}}", cell, column.width());
  }
  return row;
}

std::string_view meaning_of(Event event, const Outcome& outcome) {
  const std::string_view key = compared_metric(event, outcome).key;
  if (key == kTrafficCut.key) return "traffic cut";
  if (key == kSaSilent.key) return "SA silent";
  return key == kAllToAll.key ? "all-to-all" : "until done";
}

std::string headline_label(Event event, const Outcome& outcome) {
  const auto figure = outcome.spread(compared_metric(event, outcome));
  if (!figure) return std::string{outcome.status()};
  const std::string label = event == Event::kSlowLinks ? fmt::format("{:.3f}", figure->median)
                                                       : time_label(figure->median);
  return outcome.spread(kCreditLoop) ? "*" + label : label;
}

std::string side_by_side(const Results& results) {
  const auto width = [&](std::size_t index) {
    return std::max<std::size_t>(results.short_name(index).size(), 12);
  };
  std::string text = fmt::format("\n{:12} {:11}", "event", "median of");
  for (std::size_t index = 0; index < results.contenders.size(); ++index) {
    text += fmt::format(" {:>12}{}", results.short_name(index), index == 0 ? "" : "    ratio");
  }
  bool has_loops = false;
  for (const Event event : results.events) {
    text += fmt::format("\n{:12} {:11}", event_name(event),
                        meaning_of(event, results.contenders.front().outcomes.at(event)));
    for (std::size_t index = 0; index < results.contenders.size(); ++index) {
      const Outcome& outcome = results.contenders[index].outcomes.at(event);
      has_loops = has_loops || outcome.spread(kCreditLoop);
      text += fmt::format(" {:>{}}", headline_label(event, outcome), width(index));
      if (index > 0) text += fmt::format(" {:>8}", results.ratio_label(event, index));
    }
  }
  return text + (has_loops ? "\n* The tables have a credit loop.\n" : "\n");
}

}  // namespace

std::string format_table(const Results& results) {
  std::string text = results.title + '\n';
  for (const Contender& contender : results.contenders) {
    const std::vector<TableColumn> columns = columns_with_figures(contender);
    text += fmt::format("\n{}\n{:12}", contender.command, "event");
    for (const TableColumn& column : columns) {
      text += fmt::format(" {:>{}}", column.heading, column.width());
    }
    text += '\n';
    for (const Event event : results.events) {
      text += fmt::format("{:12}{}\n", event_name(event),
                          table_row(contender.outcomes.at(event), columns));
    }
  }
  return results.contenders.size() > 1 ? text + side_by_side(results) : text;
}

}  // namespace weft::bench
