#include "routing/lanes/acyclic_dependencies.hpp"

#include <algorithm>
#include <numeric>

namespace weft {

AcyclicDependencies::AcyclicDependencies(std::size_t channel_count)
    : arcs_(channel_count),
      predecessors_(channel_count),
      place_(channel_count),
      seen_in_(channel_count) {
  std::iota(place_.begin(), place_.end(), 0U);
}

bool AcyclicDependencies::try_add(std::span<const Dependency> dependencies) {
  wanted_.clear();
  for (const Dependency dependency : dependencies) {
    wanted_.push_back(locate(dependency));
    if (arc(wanted_.back()).refused_in == epoch_) return false;
  }
  for (std::size_t added = 0; added < wanted_.size(); ++added) {
    const Dependency dependency = dependencies[added];
    Arc& wanted = arc(wanted_[added]);
    if (wanted.uses == 0 && !make_way_for(dependency)) {
      bool had_help = false;
      while (added > 0) had_help |= release(wanted_[--added]);
      // Only a refusal that the rest of this call had no part in holds for other paths.
      if (!had_help || !make_way_for(dependency)) wanted.refused_in = epoch_;
      return false;
    }
    if (wanted.uses++ == 0) predecessors_[dependency.to].push_back(dependency.from);
  }
  return true;
}

void AcyclicDependencies::remove(std::span<const Dependency> dependencies) {
  for (const Dependency dependency : dependencies) {
    if (release(locate(dependency))) ++epoch_;
  }
}

AcyclicDependencies::ArcRef AcyclicDependencies::locate(Dependency dependency) {
  std::vector<Arc>& arcs = arcs_[dependency.from];
  std::uint32_t position = 0;
  while (position < arcs.size() && arcs[position].to != dependency.to) ++position;
  if (position == arcs.size()) arcs.push_back({.to = dependency.to});
  return {dependency.from, position};
}

bool AcyclicDependencies::release(ArcRef ref) {
  Arc& known = arc(ref);
  if (known.uses == 0 || --known.uses > 0) return false;
  std::erase(predecessors_[known.to], ref.from);
  return true;
}

bool AcyclicDependencies::make_way_for(Dependency dependency) {
  const std::uint32_t lowest = place_[dependency.to];
  const std::uint32_t highest = place_[dependency.from];
  if (highest <= lowest) return highest < lowest;

  ++search_;
  const auto visit = [&](std::vector<std::uint32_t>& found, std::uint32_t channel) {
    if (seen_in_[channel] == search_) return;
    seen_in_[channel] = search_;
    found.push_back(channel);
  };
  ahead_.assign(1, dependency.to);
  for (std::size_t next = 0; next < ahead_.size(); ++next) {
    for (const Arc& onward : arcs_[ahead_[next]]) {
      if (onward.uses == 0 || place_[onward.to] > highest) continue;
      if (onward.to == dependency.from) return false;
      visit(ahead_, onward.to);
    }
  }
  behind_.assign(1, dependency.from);
  for (std::size_t next = 0; next < behind_.size(); ++next) {
    for (const std::uint32_t earlier : predecessors_[behind_[next]]) {
      if (place_[earlier] > lowest) visit(behind_, earlier);
    }
  }

  // Both groups keep their inner order and share out the places that they held.
  const auto by_place = [&](std::uint32_t a, std::uint32_t b) { return place_[a] < place_[b]; };
  std::sort(behind_.begin(), behind_.end(), by_place);
  std::sort(ahead_.begin(), ahead_.end(), by_place);
  const auto behind_count = static_cast<std::ptrdiff_t>(behind_.size());
  behind_.insert(behind_.end(), ahead_.begin(), ahead_.end());
  freed_places_.clear();
  for (const std::uint32_t channel : behind_) freed_places_.push_back(place_[channel]);
  std::inplace_merge(freed_places_.begin(), freed_places_.begin() + behind_count,
                     freed_places_.end());
  for (std::size_t at = 0; at < behind_.size(); ++at) place_[behind_[at]] = freed_places_[at];
  return true;
}

}  // namespace weft
