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

std::string times_side_by_side(const Results& results) {
  std::string text = fmt::format("\n{:11}", "median time");
  for (std::size_t index = 0; index < results.contenders.size(); ++index) {
    text += fmt::format(" {:>12}{}", results.short_name(index), index == 0 ? "" : "    ratio");
  }
  for (const Event event : results.events) {
    text += fmt::format("\n{:11}", event_name(event));
    for (std::size_t index = 0; index < results.contenders.size(); ++index) {
      const Outcome& outcome = results.contenders[index].outcomes.at(event);
      const auto time = outcome.spread(kMilliseconds);
      text +=
          fmt::format(" {:>{}}", time ? time_label(time->median) : std::string{outcome.status()},
                      std::max<std::size_t>(results.short_name(index).size(), 12));
      if (index > 0) text += fmt::format(" {:>8}", results.ratio_label(event, index));
    }
  }
  return text + '\n';
}

}  // namespace

std::string format_table(const Results& results) {
  std::string text = results.title + '\n';
  for (const Contender& contender : results.contenders) {
    const std::vector<TableColumn> columns = columns_with_figures(contender);
    text += fmt::format("\n{}\n{:11}", contender.command, "event");
    for (const TableColumn& column : columns) {
      text += fmt::format(" {:>{}}", column.heading, column.width());
    }
    text += '\n';
    for (const Event event : results.events) {
      text += fmt::format("{:11}{}\n", event_name(event),
                          table_row(contender.outcomes.at(event), columns));
    }
  }
  return results.contenders.size() > 1 ? text + times_side_by_side(results) : text;
}

}  // namespace weft::bench
