#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/wire/ids.hpp"

namespace weft {

/// In three groups, by how long a problem can last.
enum class Topic : std::uint8_t {
  // As long as the process.
  kLocalPort,
  kStorage,
  kJournal,
  kMirror,
  kNoMaster,
  // Until the fabric is discovered afresh.
  kOtherManager,
  kDevice,
  kNeighbour,
  kMutePort,
  kPlanes,
  kObservedTables,
  // Until this manager stops being master.
  kLids,
  kRouting,
  kCreditLoop,
  kBalance,
  kUnfit,
  kLag,
  kActivation,
  kRefusal,
  kPortSettings,
  kPKeyRoom,
  kPKeysKept,
  kEnforcement,
  kAdaptiveRouting,
};
inline constexpr Topic kFirstFabricTopic = Topic::kOtherManager;
inline constexpr Topic kFirstMasterTopic = Topic::kLids;

struct Subject {
  Topic topic;
  Guid device;
  PortNum port;

  auto operator<=>(const Subject&) const = default;
};

/// Lasting conditions. Each is logged when it begins or changes, however often it is met.
class Problems {
 public:
  void raise(const Subject& subject, std::string text);
  void resolve(const Subject& subject) { open_.erase(subject); }
  /// Raises `describe()` if the condition holds, and resolves the subject if not.
  template <class Describe>
  bool track(const Subject& subject, bool holds, Describe&& describe) {
    holds ? raise(subject, describe()) : resolve(subject);
    return holds;
  }
  /// The device has left. Only the reason why it was left out stays.
  void resolve_device(Guid device);
  void resolve_from(Topic first) { open_.erase(open_.lower_bound({first}), open_.end()); }
  template <class Ended>
  void resolve_if(Topic topic, Ended&& ended) {
    for (auto at = open_.lower_bound({topic}); at != open_.end() && at->first.topic == topic;) {
      at = ended(at->first) ? open_.erase(at) : std::next(at);
    }
  }
  bool is_open(const Subject& subject) const { return open_.contains(subject); }
  std::vector<Guid> devices_with(Topic topic) const;
  std::vector<std::string> list() const;
  const std::map<Subject, std::string>& all() const { return open_; }

 private:
  std::map<Subject, std::string> open_;
};

}  // namespace weft
