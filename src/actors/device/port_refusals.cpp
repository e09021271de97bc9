#include "actors/device/port_refusals.hpp"

#include <spdlog/spdlog.h>

#include "actors/device/device_actor.hpp"
#include "weft/fabric/port_settings.hpp"

namespace weft {

SetForm PortRefusals::form_for(PortNum port, std::uint64_t wish) {
  const auto found = refusals_.find(port);
  if (found == refusals_.end() || found->second.form == SetForm::kTogether)
    return SetForm::kTogether;
  if (found->second.wish == wish) return found->second.form;
  forget(port);
  return SetForm::kTogether;
}

void PortRefusals::note(SmpTask task, const Smp& smp, std::uint64_t sent, std::uint16_t status) {
  Refusal& refusal = refusals_[PortNum{task.index}];
  const std::uint64_t wish = refusal.form == SetForm::kTogether ? sent : refusal.wish;
  refusal = {
      task, PortInfo::from(smp.data).state(), sent, status, smp.attempt > 0, false, refusal.form,
      wish};
}

bool PortRefusals::note_accepted(PortNum port, PortState state) {
  constexpr std::uint8_t kMostWithoutState = 3;
  const auto found = refusals_.find(port);
  if (found == refusals_.end()) return false;
  Refusal& refusal = found->second;
  refusal.status = 0;
  if (refusal.form == SetForm::kApart) {
    device_.context().problems.resolve({Topic::kPortSettings, device_.guid(), port});
  }
  if (state != PortState::kNoChange || ++refusal.sets_without_state > kMostWithoutState) {
    refusal.sets_without_state = 0;
    return false;
  }
  return refusal.form != SetForm::kTogether;
}

std::optional<SmpTask> PortRefusals::review(PortNum port) {
  const auto found = refusals_.find(port);
  if (found == refusals_.end() || std::exchange(found->second.is_reviewed, true))
    return std::nullopt;
  Refusal& refusal = found->second;
  const PortInfo& info = device_.node().port(port).info;
  const bool asked_for_state = refusal.state >= PortState::kArmed;
  const bool lacks_settings = settings_digest(info) != refusal.sent;
  // A link that has fallen since is no fault of the port's.
  const bool has_fallen = info.state() == PortState::kDown ||
                          (refusal.state == PortState::kActive && info.state() == PortState::kInit);
  const bool has_worked =
      asked_for_state ? info.state() >= refusal.state && (!lacks_settings || refusal.was_repeated)
                      : !lacks_settings;
  if (has_fallen || has_worked) {
    refusal.status = 0;
    if (refusal.form == SetForm::kTogether) refusals_.erase(found);
    return std::nullopt;
  }
  if (refusal.form == SetForm::kTogether && asked_for_state) {
    spdlog::warn(
        "Port {} of {} refused its settings and {} in one Set, with status {:#06x}; sending the "
        "two apart",
        port, device_.label(), refusal.state == PortState::kArmed ? "Armed" : "Active",
        refusal.status);
    refusal.form = SetForm::kApart;
    return refusal.task;
  }
  if (asked_for_state || refusal.form == SetForm::kEssentials) return std::nullopt;
  device_.context().problems.raise({Topic::kPortSettings, device_.guid(), port},
                                   fmt::format("Port {} of {} refused its settings with status "
                                               "{:#06x}, and gets only the essential ones",
                                               port, device_.label(), refusal.status));
  refusal.form = SetForm::kEssentials;
  return refusal.task;
}

std::uint16_t PortRefusals::status(PortNum port) const {
  const auto found = refusals_.find(port);
  return found != refusals_.end() ? found->second.status : 0;
}

bool PortRefusals::any_fall_short() const {
  return std::ranges::any_of(
      refusals_, [](const auto& each) { return each.second.form == SetForm::kEssentials; });
}

void PortRefusals::retry() {
  for (auto& [port, refusal] : refusals_) refusal.form = std::min(refusal.form, SetForm::kApart);
}

void PortRefusals::forget(PortNum port) {
  if (refusals_.erase(port) == 0) return;
  device_.context().problems.resolve({Topic::kPortSettings, device_.guid(), port});
}

void PortRefusals::forget_all() {
  while (!refusals_.empty()) forget(refusals_.begin()->first);
}

}  // namespace weft
