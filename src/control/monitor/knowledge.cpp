#include "control/monitor/knowledge.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weft/base/text_file.hpp"

namespace weft {
namespace {

constexpr std::string_view kRecordFile = "/weft-fabric";
constexpr std::string_view kEventsFile = "/weft-events";
/// A power cut must not push all else out of the log's queue.
constexpr std::size_t kLinesLoggedAtOnce = 50;

std::string file_in(std::string folder, std::string_view name) { return folder.append(name); }

void log_first(spdlog::level::level_enum level, const std::vector<std::string_view>& lines) {
  for (std::size_t at = 0; at < std::min(lines.size(), kLinesLoggedAtOnce); ++at)
    spdlog::log(level, "{}", lines[at]);
  if (lines.size() > kLinesLoggedAtOnce)
    spdlog::log(level, "{} more; weft events has them all", lines.size() - kLinesLoggedAtOnce);
}

/// The others have events of their own.
bool is_news_by_itself(const Finding& finding) {
  const FindingKind kind = finding.kinds.front();
  return kind != FindingKind::kMissingLink && kind != FindingKind::kMissingSwitch;
}

std::vector<const Finding*> news_only_in(const std::vector<Finding>& list,
                                         const std::vector<Finding>& other) {
  std::set<std::string_view> subjects;
  for (const Finding& finding : other) {
    if (is_news_by_itself(finding)) subjects.insert(finding.subject);
  }
  std::vector<const Finding*> only;
  for (const Finding& finding : list) {
    if (is_news_by_itself(finding) && !subjects.contains(finding.subject)) only.push_back(&finding);
  }
  return only;
}

}  // namespace

void FabricKnowledge::read(const std::string& folder) {
  std::vector<std::string> warnings;
  if (const std::string path = file_in(folder, kRecordFile); access(path.c_str(), F_OK) == 0) {
    auto stored = FabricRecord::read(path, warnings);
    if (stored) keeper = RecordKeeper{std::move(*stored)};
    if (!stored)
      warnings.push_back(stored.error().message + "; the fabric is taken as it is found");
  }
  if (const std::string path = file_in(folder, kEventsFile); access(path.c_str(), F_OK) == 0) {
    if (const auto stored = events.read(path); !stored)
      warnings.push_back(stored.error().message + "; the events begin afresh");
  }
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
}

void FabricKnowledge::follow(const SubnetViewPtr& next, WallTime time) {
  const std::vector<FabricEvent> happened = keeper.follow(next, time);
  std::vector<std::string_view> lines;
  for (const FabricEvent& event : happened) {
    note(event);
    lines.push_back(event.text);
  }
  log_first(spdlog::level::info, lines);
  record_has_changed |= !happened.empty();
}

void FabricKnowledge::inherit(const Acceptances& acceptances) {
  if (*acceptances == record().acceptances) return;
  keeper.inherit(*acceptances);
  record_has_changed = true;
  note({evidence.now, "accept", "Took over what is accepted as normal from the master"});
}

const Acceptances& FabricKnowledge::shared_acceptances() {
  if (*last_shared != record().acceptances) last_shared = record().acceptances;
  return last_shared;
}

void FabricKnowledge::note(const FabricEvent& event) { fresh_lines += events.add(event); }

void FabricKnowledge::reassess() {
  if (!view()) return;
  keeper.forget_old(evidence.now);
  const auto before = std::exchange(
      findings, std::make_shared<const std::vector<Finding>>(assess(*view(), record(), evidence)));
  const auto ends_of = [](const Finding& finding) {
    return std::vector{finding.cables.front().one, finding.cables.front().other};
  };
  std::vector<std::string_view> lines;
  for (const Finding* opened : news_only_in(*findings, *before)) {
    note({evidence.now, "problem", opened->text, ends_of(*opened)});
    lines.push_back(opened->text);
  }
  log_first(spdlog::level::warn, lines);
  for (const Finding* closed : news_only_in(*before, *findings))
    note({evidence.now, "problem_ended", "No longer so: " + closed->text, ends_of(*closed)});
}

FabricKnowledge::Unstored FabricKnowledge::take_unstored(bool everything) {
  Unstored unstored{events.take_update(everything)};
  if ((std::exchange(record_has_changed, false) || everything) && view())
    unstored.record = record().to_text();
  return unstored;
}

Result<> FabricKnowledge::Unstored::write_to(const std::string& folder) const {
  mkdir(folder.c_str(), 0755);
  const Result<> written = events.write_to(file_in(folder, kEventsFile));
  return written && record ? replace_file(file_in(folder, kRecordFile), *record) : written;
}

}  // namespace weft
