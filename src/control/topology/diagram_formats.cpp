#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "control/topology/diagram.hpp"

namespace weft {
namespace {

constexpr std::string_view kAlarmColour = "#c62828";
constexpr std::string_view kCalmColour = "#607d8b";

/// Graphviz reads entities in labels too.
std::string without_markup(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = letter == '&' || letter == '<' || letter == '>' || letter == '"';
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string dot_lines(std::span<const std::string> lines, std::string_view ending) {
  std::string text;
  for (const std::string& line : lines) {
    for (const char letter : without_markup(line)) text.append(letter == '\\' ? 2 : 1, letter);
    text += ending;
  }
  return text;
}

bool is_well(const Diagram::Edge& edge) { return edge.bad + edge.missing == 0; }
std::string_view colour_of(bool well) { return well ? kCalmColour : kAlarmColour; }
std::string_view fill_of(const Diagram::Box& box) {
  return box.health == Diagram::Health::kWell ? "#eceff1" : "#ffebee";
}

class SvgPage {
 public:
  explicit SvgPage(const Diagram& diagram) : diagram_{diagram}, centres_(diagram.boxes.size()) {
    for (std::size_t box = 0; box < diagram.boxes.size(); ++box)
      rows_[diagram.boxes[box].row].push_back(box);
    for (const auto& [row, boxes] : rows_)
      width_ = std::max(width_, kColumn * static_cast<double>(boxes.size()) + 2 * kMargin);
    // Each row in turn is put in the order of its neighbours, which uncrosses most edges.
    for (int round = 0; round < 3; ++round) {
      double y = kTop + kBoxHeight / 2 + kRow * static_cast<double>(rows_.size());
      for (auto& [row, boxes] : rows_) place_row(boxes, y -= kRow, round > 0);
    }
  }

  std::string write() {
    text_at(kMargin, 28, "font-size=\"16\" font-weight=\"bold\"", diagram_.title);
    for (const bool well : {true, false}) {
      for (const auto& [ends, edge] : diagram_.edges) {
        if (is_well(edge) == well) draw_edge(centres_[ends.first], centres_[ends.second], edge);
      }
    }
    for (std::size_t box = 0; box < centres_.size(); ++box)
      draw_box(diagram_.boxes[box], centres_[box]);
    body_ += labels_;
    double y = kTop + kRow * (static_cast<double>(rows_.size()) - 1) + kBoxHeight + 20;
    const auto letters = static_cast<std::size_t>((width_ - 2 * kMargin) / 6.8);
    for (std::string_view note : diagram_.notes) {
      for (double x = kMargin; !note.empty(); x = 2 * kMargin) {
        const std::size_t space = note.size() > letters ? note.rfind(' ', letters) : note.npos;
        const std::size_t end = std::min({space, letters, note.size() - 1}) + 1;
        text_at(x, y += 16, fmt::format("fill=\"{}\"", kAlarmColour), note.substr(0, end));
        note.remove_prefix(end);
      }
    }
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} "
        "{1}\" font-family=\"sans-serif\" font-size=\"12\">\n"
        "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{2}</svg>\n",
        width_, y + kMargin, body_);
  }

 private:
  static constexpr double kMargin = 20, kTop = 90, kColumn = 184, kRow = 230;
  static constexpr double kBoxWidth = 172, kBoxHeight = 86, kLineHeight = 15;
  static constexpr std::size_t kEdgesWithLabels = 24;

  struct Point {
    double x = 0, y = 0;
  };

  void place_row(std::vector<std::size_t>& boxes, double y, bool reorders) {
    if (reorders) {
      std::vector<double> pull(centres_.size()), weight(centres_.size(), 1e-9);
      for (const auto& [ends, edge] : diagram_.edges) {
        for (const auto& [own, far] : {ends, {ends.second, ends.first}}) {
          pull[own] += centres_[far].x;
          ++weight[own];
        }
      }
      std::ranges::stable_sort(
          boxes, {}, [&](std::size_t box) { return std::round(pull[box] / weight[box]); });
    }
    const double step = (width_ - 2 * kMargin) / static_cast<double>(boxes.size());
    double x = kMargin - step / 2;
    for (const std::size_t box : boxes) centres_[box] = {x += step, y};
  }

  void text_at(double x, double y, std::string_view style, std::string_view text) {
    body_ += text_element(x, y, style, text);
  }

  static std::string text_element(double x, double y, std::string_view style,
                                  std::string_view text) {
    return fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\" {}>{}</text>\n", x, y, style,
                       without_markup(text));
  }

  void draw_edge(Point low, Point high, const Diagram::Edge& edge) {
    if (low.y < high.y) std::swap(low, high);
    const bool is_level = low.y == high.y;
    const double loop = is_level && low.x == high.x ? 30 : 0;
    const Point from{low.x - loop, low.y - kBoxHeight / 2};
    const Point to{high.x + loop, high.y + (is_level ? -kBoxHeight : kBoxHeight) / 2};
    const Point bend{(from.x + to.x) / 2, (from.y + to.y) / 2 - (is_level ? 70 : 0)};
    const std::string_view colour = colour_of(is_well(edge));
    fmt::format_to(
        std::back_inserter(body_),
        "<path d=\"M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}\" fill=\"none\" stroke=\"{}\" "
        "stroke-width=\"{:.1f}\" stroke-opacity=\"{}\"{}><title>{}</title></path>\n",
        from.x, from.y, bend.x, bend.y, to.x, to.y, colour,
        (is_well(edge) ? 0.8 : 2) + std::log10(static_cast<double>(edge.links + 1)),
        is_well(edge) ? 0.5 : 1, edge.links == 0 ? " stroke-dasharray=\"6 4\"" : "", edge.label());
    if (is_well(edge) && diagram_.edges.size() > kEdgesWithLabels) return;
    const Point label =
        is_level ? Point{bend.x, from.y - 38} : place_label(from, to, edge.label().size());
    for (const std::string_view halo : {" stroke=\"white\" stroke-width=\"4\"", ""}) {
      labels_ += text_element(label.x, label.y,
                              fmt::format("text-anchor=\"middle\" fill=\"{}\"{}", colour, halo),
                              edge.label());
    }
  }

  /// Off the middle, where edges cross, and if possible clear of the labels so far.
  Point place_label(Point from, Point to, std::size_t letters) {
    const double reach = 4 * static_cast<double>(letters) + 3;
    Point at;
    for (const double share : {0.38, 0.26, 0.68, 0.14, 0.8}) {
      at = {std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)};
      const auto overlaps = [&](const auto& other) {
        return std::abs(other.first.y - at.y) < kLineHeight &&
               std::abs(other.first.x - at.x) < other.second + reach;
      };
      if (std::ranges::none_of(placed_labels_, overlaps)) break;
    }
    placed_labels_.emplace_back(at, reach);
    return at;
  }

  void draw_box(const Diagram::Box& box, Point centre) {
    fmt::format_to(
        std::back_inserter(body_),
        "<rect x=\"{:.0f}\" y=\"{:.0f}\" width=\"{}\" height=\"{}\" rx=\"6\" fill=\"{}\" "
        "stroke=\"{}\"{}/>\n",
        centre.x - kBoxWidth / 2, centre.y - kBoxHeight / 2, kBoxWidth, kBoxHeight, fill_of(box),
        colour_of(box.health == Diagram::Health::kWell),
        box.health == Diagram::Health::kMissing ? " stroke-dasharray=\"6 4\"" : "");
    double y = centre.y - kLineHeight * static_cast<double>(box.lines.size()) / 2 - 3;
    for (const std::string& line : box.lines) {
      text_at(centre.x, y += kLineHeight,
              fmt::format("text-anchor=\"middle\" font-size=\"11\"{}",
                          &line == &box.lines.front() ? " font-weight=\"bold\"" : ""),
              line);
    }
  }

  const Diagram& diagram_;
  std::map<int, std::vector<std::size_t>> rows_;
  std::vector<Point> centres_;
  double width_ = 1000;
  std::string body_;
  std::string labels_;
  /// Each with half its width.
  std::vector<std::pair<Point, double>> placed_labels_;
};

}  // namespace

std::string as_dot(const Diagram& diagram) {
  std::string text = fmt::format(
      "graph fabric {{\n  rankdir=BT; ranksep=1.5; fontname=\"sans-serif\";\n  label=\"{}{}\";\n"
      "  node [shape=box, fontname=\"sans-serif\"];\n",
      dot_lines({&diagram.title, 1}, "\\l"), dot_lines(diagram.notes, "\\l"));
  const auto out = std::back_inserter(text);
  std::map<int, std::string> rows;
  for (std::size_t at = 0; at < diagram.boxes.size(); ++at) {
    const Diagram::Box& box = diagram.boxes[at];
    fmt::format_to(out,
                   "  b{} [label=\"{}\", color=\"{}\", fillcolor=\"{}\", style=\"filled{}\"];\n",
                   at, dot_lines(box.lines, "\\n"), colour_of(box.health == Diagram::Health::kWell),
                   fill_of(box), box.health == Diagram::Health::kMissing ? ",dashed" : "");
    rows[box.row] += fmt::format(" b{};", at);
  }
  for (const auto& [row, boxes] : rows) fmt::format_to(out, "  {{ rank=same;{} }}\n", boxes);
  for (const auto& [ends, edge] : diagram.edges) {
    auto [low, high] = ends;
    if (diagram.boxes[low].row > diagram.boxes[high].row) std::swap(low, high);
    fmt::format_to(out, "  b{} -- b{} [label=\"{}\", color=\"{}\", style={}];\n", low, high,
                   edge.label(), colour_of(is_well(edge)), edge.links == 0 ? "dashed" : "solid");
  }
  return text + "}\n";
}

std::string as_svg(const Diagram& diagram) { return SvgPage{diagram}.write(); }

}  // namespace weft
