#include "control/health/open_problems.hpp"

#include <algorithm>
#include <map>

namespace weft {

OpenProblems merge_problems(std::vector<Problem> problems, std::span<const Finding> findings) {
  constexpr std::size_t kMostFindingsListed = 1000;
  std::map<CableEnd, Problem*> by_place;
  for (Problem& problem : problems) by_place.emplace(problem.left_out, &problem);
  const auto problems_at_links = [&](const Finding& finding) {
    std::vector<Problem*> found;
    for (const Cable& cable : finding.cables) {
      for (const CableEnd end : {cable.one, cable.other}) {
        if (const auto at = by_place.find(end); at != by_place.end()) found.push_back(at->second);
      }
    }
    return found;
  };

  OpenProblems open;
  for (const Finding& finding : findings) {
    const std::vector<Problem*> at_links = problems_at_links(finding);
    if (finding.kinds == std::vector{FindingKind::kMissingLink} && !at_links.empty()) continue;
    std::string text = finding.text;
    if (!finding.switches.empty() && !at_links.empty()) {
      text += "; " + at_links.front()->text;
      for (Problem* problem : at_links) problem->text.clear();
    }
    if (finding.switches.size() == 1 && by_place.contains({finding.switches.front()})) continue;
    ++open.by_kind[static_cast<std::size_t>(finding.kinds.front())];
    if (++open.count <= kMostFindingsListed) open.listed.push_back(std::move(text));
  }

  std::vector<std::string> texts;
  for (Problem& problem : problems) {
    if (!problem.text.empty()) texts.push_back(std::move(problem.text));
  }
  open.count += texts.size();
  open.listed.insert(open.listed.begin(), texts.begin(), texts.end());
  return open;
}

}  // namespace weft
