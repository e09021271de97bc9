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

std::string time_ratios(const Results& results, const Contender& other) {
  std::string ratios;
  for (const Event event : results.events) {
    const auto first = results.contenders.front().outcomes.at(event).spread(kMilliseconds);
    const auto second = other.outcomes.at(event).spread(kMilliseconds);
    if (!first || !second || first->median <= 0) continue;
    ratios += fmt::format("{} {} {:.1f}x", ratios.empty() ? "" : ",", event_name(event),
                          second->median / first->median);
  }
  return ratios.empty() ? "" : fmt::format("Time against the first manager's:{}\n", ratios);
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
    if (&contender != &results.contenders.front()) text += time_ratios(results, contender);
  }
  return text;
}

}  // namespace weft::bench
