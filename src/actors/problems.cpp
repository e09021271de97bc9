#include "actors/problems.hpp"

#include <spdlog/spdlog.h>

namespace weft {

void Problems::raise(const Subject& subject, std::string text) {
  std::string& known = open_[subject];
  if (known == text) return;
  known = std::move(text);
  spdlog::error("{}", known);
}

void Problems::resolve_all(Topic topic, Guid device) {
  if (open_.empty()) return;
  open_.erase(open_.lower_bound({topic, device, kManagementPort}),
              open_.upper_bound({topic, device, kNoPort}));
}

void Problems::resolve_all(Topic topic) {
  std::erase_if(open_, [topic](const auto& problem) { return problem.first.topic == topic; });
}

std::vector<std::string> Problems::list() const {
  std::vector<std::string> texts;
  texts.reserve(open_.size());
  for (const auto& [subject, text] : open_) texts.push_back(text);
  return texts;
}

}  // namespace weft
