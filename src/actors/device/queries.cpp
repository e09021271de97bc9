#include "actors/device/queries.hpp"

#include "actors/device/device_actor.hpp"

namespace weft {

void Queries::ask(Query query) {
  if (!device_.standing().present || !device_.sender().failure().empty()) return;
  const auto identity = [](const Query& each) {
    return std::tuple{each.purpose, each.method, each.attribute, each.modifier};
  };
  std::uint32_t index = 0;
  for (const auto& [taken, entry] : entries_) {
    if (!entry.is_sent && identity(entry.query) == identity(query)) {
      entries_[taken].query = std::move(query);
      return;
    }
    if (taken == index) ++index;
  }
  queue(query.purpose, 0, index);
  entries_[index].query = std::move(query);
}

bool Queries::compose(SmpTask task, Smp& smp) {
  const auto found = entries_.find(task.index);
  if (found == entries_.end()) return false;
  Entry& entry = found->second;
  entry.is_sent = true;
  compose_set(smp, entry.query.attribute, entry.query.modifier, entry.query.data);
  smp.method = entry.query.method;
  return true;
}

void Queries::complete(SmpTask task, const Smp& /*smp*/, const SmpReply& reply) {
  entries_.at(task.index).reply = reply;
  device_.raise({DeviceEvent::Kind::kAnswered});
}

void Queries::deliver_replies() {
  const auto has_reply = [](const auto& entry) { return entry.second.reply.has_value(); };
  for (auto at = entries_.begin();
       (at = std::find_if(entries_.begin(), entries_.end(), has_reply)) != entries_.end();) {
    const Entry entry = std::move(entries_.extract(at).mapped());
    entry.query.on_reply(device_, *entry.reply);
  }
}

}  // namespace weft
