#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "weft/actors/block_writer.hpp"
#include "weft/actors/multicast_snapshot.hpp"
#include "weft/actors/subnet_view.hpp"
#include "weft/base/published.hpp"
#include "weft/reactor/workers.hpp"

namespace weft {

/// A Set or Delete of an MCMemberRecord. The SA has checked the PortGID's prefix, and that the
/// requester may speak for that port; the actor checks all the rest, the component mask included.
struct MulticastRequest {
  enum class Kind : std::uint8_t { kJoin, kLeave };

  Kind kind = Kind::kJoin;
  McMemberRecord record;
  ComponentMask component_mask = 0;
  /// The port that the record's PortGID, which may be an alias, belongs to.
  NodeRef port;
  /// The requester is another port.
  bool by_proxy = false;
};

struct MulticastAnswer {
  /// The MAD status. `mad_status::kBusy` means not master: send nothing, and the host asks again.
  std::uint16_t status = mad_status::kOk;
  McMemberRecord record;
};

/// Owns multicast groups, their MLIDs and their trees. Call it on the reactor's thread, except
/// where a method says so.
class MulticastActor {
 public:
  /// Runs on the reactor's thread, once the snapshot shows the request's effect.
  using Completion = std::function<void(const MulticastAnswer&)>;
  /// Runs on the reactor's thread, when a group has been created or deleted.
  using GroupListener = std::function<void(const McMemberRecord& group, bool created)>;

  MulticastActor(EventLoop& loop, Workers& workers, BlockWriter& writer);
  ~MulticastActor();

  void listen(GroupListener listener);

  /// Tell it every view. One that is not a master's makes it forget everything.
  void on_view(const SubnetViewPtr& view);

  /// Any thread may call this. Requests take effect in the order submitted.
  void submit(const MulticastRequest& request, Completion done);
  /// Ends the memberships held under an alias GUID that is gone. Any thread may call this.
  void forget_alias(NodeRef port, Guid alias);

  /// Any thread may read this, and never reads null.
  const Published<MulticastSnapshot>& snapshot() const;
  /// Every change so far has reached the switches.
  bool is_idle() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace weft
