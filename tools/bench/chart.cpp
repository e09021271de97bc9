#include <algorithm>
#include <cmath>

#include "bench/results.hpp"
#include "weft/base/text.hpp"

namespace weft::bench {
namespace {

constexpr double kChartWidth = 760;
constexpr double kMargin = 16;
constexpr double kPlotLeft = 190;
constexpr double kPlotRight = kChartWidth - 130;
constexpr std::size_t kLongestLine = 100;
constexpr double kLineHeight = 16;
// Told apart under the common kinds of colour blindness.
constexpr std::array<std::string_view, 5> kBarColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                      "#56b4e9"};

constexpr std::string_view kRight = R"(text-anchor="end")";
constexpr std::string_view kFaint = R"(text-anchor="middle" fill="#57606a")";
constexpr std::string_view kBold = R"(font-weight="bold")";

std::string svg_text(double x, double y, std::string_view text, std::string_view style = "") {
  std::string escaped;
  for (const char letter : printable(text.substr(0, kLongestLine))) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string{letter};
  }
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}{}</text>\n", x, y, style, escaped,
                     text.size() > kLongestLine ? "..." : "");
}

std::string svg_bar(double x, double y, double width, std::size_t contender) {
  return fmt::format(
      "<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"13\" fill=\"{}\"/>\n", x, y, width,
      kBarColours[contender % kBarColours.size()]);
}

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view colour) {
  return fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\"/>\n", x1, y1, x2, y2,
                     colour);
}

// Whole powers of ten, in milliseconds, that span all the times.
struct TimeAxis {
  int lowest = 0;
  int highest = 1;

  explicit TimeAxis(const Results& results) {
    for (const Contender& contender : results.contenders) {
      for (const auto& [event, outcome] : contender.outcomes) {
        const auto time = outcome.spread(outcome.headline());
        if (event == Event::kSlowLinks || !time || time->median <= 0) continue;
        lowest = std::min(lowest, static_cast<int>(std::floor(std::log10(time->median))));
        highest = std::max(highest, static_cast<int>(std::ceil(std::log10(time->p95))));
      }
    }
  }

  double x(double ms) const {
    const double share = (std::log10(std::max(ms, 1e-9)) - lowest) / (highest - lowest);
    return kPlotLeft + std::max(share, 0.0) * (kPlotRight - kPlotLeft);
  }
};

std::string outcome_bar(const Outcome& outcome, const TimeAxis& axis, double y,
                        std::size_t contender) {
  const auto time = outcome.spread(outcome.headline());
  if (!time) return svg_text(kPlotLeft + 5, y + 11, outcome.status());
  const double end = axis.x(time->median);
  const double tail = axis.x(time->p95);
  return svg_bar(kPlotLeft, y, end - kPlotLeft, contender) +
         svg_line(end, y + 6.5, tail, y + 6.5, "#222") +
         svg_text(tail + 5, y + 11,
                  time_label(time->median) + (outcome.spread(kCreditLoop) ? ", credit loop" : ""));
}

}  // namespace

std::string format_chart(const Results& results) {
  const TimeAxis axis{results};
  std::string marks = svg_text(kMargin, 26, results.title, kBold);
  double y = 38;
  for (std::size_t index = 0; index < results.contenders.size(); ++index, y += kLineHeight) {
    marks += svg_bar(kMargin, y, 13, index) +
             svg_text(kMargin + 19, y + 11, results.contenders[index].command);
  }
  const double top = y + 6;
  const std::string ratio_style = fmt::format("{} {}", kRight, kBold);
  if (results.contenders.size() > 1) {
    marks +=
        svg_text(kChartWidth - kMargin, y, "Time over " + results.short_name(0) + "'s", kRight);
  }
  y += 12;
  for (const Event event : results.events) {
    if (event == Event::kSlowLinks) continue;
    const double middle = y + kLineHeight * static_cast<double>(results.contenders.size()) / 2;
    marks += svg_text(kPlotLeft - 8, middle + 3, event_title(event), kRight);
    for (std::size_t index = 0; index < results.contenders.size(); ++index, y += kLineHeight) {
      marks +=
          outcome_bar(results.contenders[index].outcomes.at(event), axis, y, index) +
          svg_text(kChartWidth - kMargin, y + 11, results.ratio_label(event, index), ratio_style);
    }
    y += 8;
  }

  std::string grid;
  for (int power = axis.lowest; power <= axis.highest; ++power) {
    const double ms = std::pow(10.0, power);
    grid += svg_line(axis.x(ms), top, axis.x(ms), y, "#d0d7de") +
            svg_text(axis.x(ms), y + 14, time_label(ms), kFaint);
  }
  grid += svg_text((kPlotLeft + kPlotRight) / 2, y + 34,
                   "Median time until traffic flows, the SA answers or the work is done. The scale "
                   "is logarithmic.",
                   kFaint);
  // On a card of its own, so that it reads the same on a light page and a dark one.
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"
      "<rect width=\"{0}\" height=\"{1}\" rx=\"8\" fill=\"#f6f8fa\"/>\n{2}{3}</svg>\n",
      kChartWidth, y + 46, grid, marks);
}

}  // namespace weft::bench
