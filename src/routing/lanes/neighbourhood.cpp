#include "routing/lanes/neighbourhood.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace weft {
namespace {

/// Adds every shape that extends `so_far` by dimensions of `first_kind` or a later kind.
void list_cartesian_shapes(const Neighbourhood& so_far, unsigned dimensions, std::size_t first_kind,
                           std::map<Polynomial, unsigned>& shapes) {
  // How far apart a dimension's two links lead. One of size 2 has a single link.
  constexpr std::array<std::uint8_t, 4> kKinds{0, 1, 3, Neighbourhood::kFar};
  if (dimensions > 0) shapes.emplace(characteristic_polynomial(so_far), dimensions);
  for (std::size_t kind = first_kind; kind < kKinds.size(); ++kind) {
    Neighbourhood larger = so_far;
    larger.size += kKinds[kind] == 0 ? 1 : 2;
    if (larger.size > kMostMeshLinks) return;
    for (std::size_t added = so_far.size; added < larger.size; ++added) {
      for (std::size_t other = 0; other < added; ++other) {
        larger.distances[added][other] = larger.distances[other][added] =
            other < so_far.size ? Neighbourhood::kPerpendicular : kKinds[kind];
      }
    }
    list_cartesian_shapes(larger, dimensions + 1, kind, shapes);
  }
}

}  // namespace

Neighbourhood neighbourhood_of(const LogicalLinks& links, Vertex centre) {
  const std::vector<LogicalLink>& around = links[centre];
  if (around.size() > kMostMeshLinks) return {};
  const auto adjacent = [&](Vertex from, Vertex to) {
    return std::any_of(links[from].begin(), links[from].end(),
                       [to](const LogicalLink& link) { return link.to == to; });
  };
  const auto distance = [&](Vertex from, Vertex to) -> std::uint8_t {
    if (adjacent(from, to)) return 1;
    std::uint8_t least = Neighbourhood::kFar;
    for (const LogicalLink& out : links[from]) {
      for (const LogicalLink& in : links[to]) {
        if (out.to == centre || in.to == centre) continue;
        if (out.to == in.to) return 2;
        if (least > 3 && adjacent(out.to, in.to)) least = 3;
      }
    }
    return least;
  };
  Neighbourhood found{.size = around.size()};
  for (std::size_t a = 0; a < found.size; ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      found.distances[a][b] = found.distances[b][a] = distance(around[a].to, around[b].to);
    }
  }
  return found;
}

// By Faddeev and LeVerrier's recurrence, whose divisions are exact for a matrix of integers.
Polynomial characteristic_polynomial(const Neighbourhood& neighbourhood) {
  using Matrix = std::array<std::array<std::int64_t, kMostMeshLinks>, kMostMeshLinks>;
  const std::size_t size = neighbourhood.size;
  Polynomial coefficients{};
  coefficients[size] = 1;
  Matrix product{};
  for (std::size_t step = 1; step <= size; ++step) {
    Matrix factor = std::exchange(product, {});
    std::int64_t trace = 0;
    for (std::size_t at = 0; at < size; ++at) factor[at][at] += coefficients[size - step + 1];
    for (std::size_t row = 0; row < size; ++row) {
      for (std::size_t inner = 0; inner < size; ++inner) {
        for (std::size_t column = 0; column < size; ++column) {
          product[row][column] += neighbourhood.distances[row][inner] * factor[inner][column];
        }
      }
      trace += product[row][row];
    }
    coefficients[size - step] = -trace / static_cast<std::int64_t>(step);
  }
  return coefficients;
}

std::optional<unsigned> cartesian_dimensions(const Polynomial& polynomial) {
  static const std::map<Polynomial, unsigned> shapes = [] {
    std::map<Polynomial, unsigned> listed;
    list_cartesian_shapes({}, 0, 0, listed);
    return listed;
  }();
  const auto shape = shapes.find(polynomial);
  return shape != shapes.end() ? std::optional{shape->second} : std::nullopt;
}

}  // namespace weft
