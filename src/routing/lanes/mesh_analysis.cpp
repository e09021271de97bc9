#include "routing/lanes/mesh_analysis.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <tuple>

#include "routing/lanes/neighbourhood.hpp"

namespace weft {
namespace {

/// Twice the axis, plus one for the way back along it.
using MeshDirection = int;
constexpr MeshDirection kNoDirection = -1;

using MeshPoint = std::array<int, kMostMeshLinks>;

struct MeshSwitch {
  Neighbourhood neighbourhood;
  Polynomial polynomial;
  /// Set if it looks like an inner switch of a mesh.
  std::optional<unsigned> dimensions;
  /// By logical link.
  std::vector<MeshDirection> directions;
  std::optional<MeshPoint> point;
};

struct MeshAxis {
  int size = 0;
  /// False for a dimension of size 2.
  bool has_two_ways = false;
};

class MeshAnalysis {
 public:
  explicit MeshAnalysis(LogicalLinks& links) : links_{links} {
    for (Vertex v = 0; v < links.size(); ++v) {
      const Neighbourhood neighbourhood = neighbourhood_of(links, v);
      const Polynomial polynomial = characteristic_polynomial(neighbourhood);
      switches_.push_back({neighbourhood, polynomial, cartesian_dimensions(polynomial)});
    }
  }

  std::optional<MeshGeometry> run() {
    // Next to a missing cable a switch can resemble one of another shape, so several are tried.
    Vertex best = kNoVertex;
    std::size_t fewest_left = SIZE_MAX;
    for (const Vertex origin : likely_origins()) {
      if (!lay_out_from(origin)) continue;
      std::size_t left = 0;
      for (const MeshSwitch& each : switches_) {
        left += std::count(each.directions.begin(), each.directions.end(), kNoDirection);
      }
      if (left == 0) return sort_by_dimension();
      if (left < fewest_left) std::tie(best, fewest_left) = std::pair{origin, left};
    }
    if (best == kNoVertex || !lay_out_from(best)) return std::nullopt;
    return sort_by_dimension();
  }

 private:
  /// A link, as its switch and its position there.
  struct End {
    Vertex at;
    std::size_t link;
  };

  struct Claim {
    End end;
    MeshDirection direction;
  };

  Vertex far_end(End end) const { return links_[end.at][end.link].to; }

  std::optional<End> link_between(Vertex from, Vertex to) const {
    for (std::size_t link = 0; link < links_[from].size(); ++link) {
      if (links_[from][link].to == to) return End{from, link};
    }
    return std::nullopt;
  }

  /// The one other link that lies on no square with this one, if there is exactly one.
  std::optional<std::size_t> opposite_of(End end) const {
    const Neighbourhood& around = switches_[end.at].neighbourhood;
    std::optional<std::size_t> opposite;
    for (std::size_t other = 0; other < around.size; ++other) {
      if (other == end.link || around.distances[end.link][other] == Neighbourhood::kPerpendicular)
        continue;
      if (opposite) return std::nullopt;
      opposite = other;
    }
    return opposite;
  }

  /// A few switches of each Cartesian class, the commonest first, leaving out those on a boundary.
  std::vector<Vertex> likely_origins() const {
    constexpr std::size_t kFromEachClass = 4;
    std::map<Polynomial, std::vector<Vertex>> classes;
    for (Vertex v = 0; v < links_.size(); ++v) {
      const bool on_boundary =
          std::any_of(links_[v].begin(), links_[v].end(), [&](const auto& link) {
            return switches_[link.to].dimensions && links_[link.to].size() > links_[v].size();
          });
      if (switches_[v].dimensions && !on_boundary) classes[switches_[v].polynomial].push_back(v);
    }
    std::multimap<std::size_t, const std::vector<Vertex>*, std::greater<>> by_size;
    for (const auto& [polynomial, members] : classes) by_size.emplace(members.size(), &members);
    std::vector<Vertex> origins;
    for (const auto& [size, members] : by_size) {
      for (std::size_t at = 0; at < std::min(size, kFromEachClass); ++at)
        origins.push_back((*members)[at]);
    }
    return origins;
  }

  bool lay_out_from(Vertex origin) {
    for (Vertex v = 0; v < links_.size(); ++v) {
      switches_[v].directions.assign(links_[v].size(), kNoDirection);
      switches_[v].point.reset();
    }
    seed_axes(origin);
    spread_axes(links_[origin].size());
    if (axes_.size() != switches_[origin].dimensions) return false;
    place_switches(origin);
    return is_plausible();
  }

  void seed_axes(Vertex origin) {
    axes_.clear();
    MeshDirection next = 0;
    for (std::size_t link = 0; link < links_[origin].size(); ++link) {
      const auto opposite = opposite_of({origin, link});
      if (opposite && *opposite < link) continue;
      axes_.push_back({.has_two_ways = opposite.has_value()});
      claims_.push_back({{origin, link}, next});
      if (opposite) claims_.push_back({{origin, *opposite}, next + 1});
      next += 2;
    }
  }

  /// Reverse links and squares cannot mislead, so their claims go first. A missing cable can make
  /// a perpendicular link look opposite, so the word of a switch that lacks one comes last.
  void spread_axes(std::size_t full_degree) {
    std::deque<Claim> doubtful;
    while (!claims_.empty() || !doubtful.empty()) {
      std::deque<Claim>& surest = claims_.empty() ? doubtful : claims_;
      const auto [end, direction] = surest.front();
      surest.pop_front();
      std::vector<MeshDirection>& directions = switches_[end.at].directions;
      if (directions[end.link] != kNoDirection ||
          std::count(directions.begin(), directions.end(), direction) > 0) {
        continue;
      }
      directions[end.link] = direction;
      claims_.push_front({*link_between(far_end(end), end.at), direction ^ 1});
      claim_parallel_links(end, direction);
      // With two links left, a corner looks like a straight run.
      if (directions.size() <= 2 && directions.size() < full_degree) continue;
      const auto opposite = opposite_of(end);
      if (axes_[direction / 2].has_two_ways && opposite &&
          opposite_of({end.at, *opposite}) == end.link) {
        (directions.size() < full_degree ? doubtful : claims_)
            .push_back({{end.at, *opposite}, direction ^ 1});
      }
    }
  }

  void claim_parallel_links(End end, MeshDirection direction) {
    const Neighbourhood& around = switches_[end.at].neighbourhood;
    for (std::size_t side = 0; side < around.size; ++side) {
      if (around.distances[end.link][side] != Neighbourhood::kPerpendicular) continue;
      for (const LogicalLink& corner : links_[far_end(end)]) {
        if (corner.to == end.at) continue;
        if (const auto parallel = link_between(far_end({end.at, side}), corner.to)) {
          claims_.push_front({*parallel, direction});
        }
      }
    }
  }

  /// Walks along the axes. Two walks to one switch differ by whole turns round the rings.
  void place_switches(Vertex origin) {
    MeshPoint periods{};
    placed_ = {origin};
    switches_[origin].point = MeshPoint{};
    for (std::size_t next = 0; next < placed_.size(); ++next) {
      const MeshSwitch& from = switches_[placed_[next]];
      for (std::size_t link = 0; link < from.directions.size(); ++link) {
        if (from.directions[link] == kNoDirection) continue;
        MeshPoint point = *from.point;
        point[from.directions[link] / 2] += from.directions[link] % 2 == 0 ? 1 : -1;
        const Vertex to = far_end({placed_[next], link});
        if (!switches_[to].point) {
          switches_[to].point = point;
          placed_.push_back(to);
        }
        for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
          periods[axis] = std::gcd(periods[axis], point[axis] - (*switches_[to].point)[axis]);
        }
      }
    }
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) measure_axis(axis, periods[axis]);
  }

  void measure_axis(std::size_t axis, int period) {
    int least = 0;
    int most = 0;
    for (const Vertex v : placed_) {
      least = std::min(least, (*switches_[v].point)[axis]);
      most = std::max(most, (*switches_[v].point)[axis]);
    }
    axes_[axis].size = period > 0 ? period : most - least + 1;
    for (const Vertex v : placed_) {
      int& coordinate = (*switches_[v].point)[axis];
      coordinate = (coordinate - least) % axes_[axis].size;
    }
  }

  /// Each place holds at most one switch, and the mesh and the fabric are mostly each other.
  bool is_plausible() const {
    std::vector<MeshPoint> points;
    points.reserve(placed_.size());
    for (const Vertex v : placed_) points.push_back(*switches_[v].point);
    std::sort(points.begin(), points.end());
    double places = 1;
    for (const MeshAxis axis : axes_) places *= axis.size;
    return std::adjacent_find(points.begin(), points.end()) == points.end() &&
           2 * points.size() > switches_.size() && 2 * static_cast<double>(points.size()) > places;
  }

  MeshGeometry sort_by_dimension() {
    std::vector<std::size_t> longest_first(axes_.size());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::stable_sort(longest_first.begin(), longest_first.end(),
                     [&](auto a, auto b) { return axes_[a].size > axes_[b].size; });
    MeshGeometry geometry;
    for (const std::size_t axis : longest_first) geometry.sizes.push_back(axes_[axis].size);
    std::vector<std::tuple<bool, MeshPoint, Vertex>> by_point;
    for (Vertex v = 0; v < links_.size(); ++v) {
      MeshPoint point{};
      for (std::size_t rank = 0; rank < axes_.size() && switches_[v].point; ++rank) {
        point[rank] = (*switches_[v].point)[longest_first[rank]];
      }
      by_point.emplace_back(!switches_[v].point, point, v);
      if (switches_[v].point) sort_links(v, longest_first);
    }
    std::sort(by_point.begin(), by_point.end());
    for (const auto& entry : by_point) geometry.switches.push_back(std::get<Vertex>(entry));
    return geometry;
  }

  void sort_links(Vertex v, const std::vector<std::size_t>& axis_order) {
    const std::vector<MeshDirection>& directions = switches_[v].directions;
    std::vector<LogicalLink> sorted;
    const auto take = [&](MeshDirection direction) {
      for (std::size_t link = 0; link < directions.size(); ++link) {
        if (directions[link] == direction) sorted.push_back(std::move(links_[v][link]));
      }
    };
    for (const std::size_t axis : axis_order) {
      // Halfway round a ring both ways are as short. Not wrapping round saves lanes.
      const bool back = 2 * (*switches_[v].point)[axis] >= axes_[axis].size;
      const auto first = static_cast<MeshDirection>(2 * axis + (back ? 1 : 0));
      take(first);
      take(first ^ 1);
    }
    take(kNoDirection);
    links_[v] = std::move(sorted);
  }

  LogicalLinks& links_;
  std::vector<MeshSwitch> switches_;
  std::vector<MeshAxis> axes_;
  std::deque<Claim> claims_;
  std::vector<Vertex> placed_;
};

}  // namespace

std::optional<MeshGeometry> analyse_mesh(LogicalLinks& links) { return MeshAnalysis{links}.run(); }

}  // namespace weft
