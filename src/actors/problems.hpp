#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/wire/ids.hpp"

namespace weft {

enum class Topic : std::uint8_t {
  kLocalPort,
  kLids,
  kRouting,
  kStorage,
  kOtherManager,
  kDevice,
  kNeighbour,
  kActivation,
  kTables,
  kEnforcement,
};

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
  /// Resolves the topic for every port of the device.
  void resolve_all(Topic topic, Guid device);
  void resolve_all(Topic topic);
  bool is_open(const Subject& subject) const { return open_.contains(subject); }
  std::vector<std::string> list() const;

 private:
  std::map<Subject, std::string> open_;
};

}  // namespace weft
