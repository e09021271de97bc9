#pragma once

#include <map>
#include <memory>

#include "model/kernel.hpp"

namespace weft::model {

/// IPoIB's broadcast group in the default partition.
inline constexpr Gid kBroadcastMgid{0xFF12'401B'FFFF'0000, Guid{0xFFFF'FFFF}};

/// The hosts' multicast clients. Like Linux, each joins once its port is Active, repeats what is
/// not answered, and joins again after ClientReregister or a change of link, LID or master.
class Hosts {
 public:
  struct Counters {
    std::uint64_t accepted = 0;
    std::uint64_t refused = 0;
    std::optional<TimePoint> last_answer;
  };

  explicit Hosts(Fabric& fabric);
  ~Hosts();

  /// As IPoIB does, a host joins the broadcast group first, and creates others with its values.
  void join(PortId host, Gid mgid);
  void leave(PortId host, Gid mgid);

  /// The MLID that the SA gave the host, while the host believes that it is a member.
  std::optional<Lid> mlid_of(PortId host, Gid mgid) const;
  /// The hosts that want to be in each group.
  std::map<Gid, std::vector<PortId>> wishes() const;
  /// Says what is wrong, unless each group's packets reach its members among `side` once each.
  std::optional<std::string> undelivered(std::vector<PortId> side) const;
  /// Joins that have not been accepted, and leaves that have not been answered.
  std::size_t waiting() const;

  Counters counters;

 private:
  class Client;

  Fabric& fabric_;
  std::map<PortId, std::unique_ptr<Client>> clients_;
};

}  // namespace weft::model
