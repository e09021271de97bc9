#pragma once

#include "sa/aliases.hpp"
#include "sa/reporter.hpp"
#include "sa/services.hpp"
#include "sa/subscriptions.hpp"
#include "sa/switch_keys.hpp"
#include "weft/sa/administrator.hpp"

namespace weft::sa {

/// All that the SA knows, and which part of it serves which request. SA thread only.
class Registry {
 public:
  Registry(SaSurroundings surroundings, BlockWriter& writer, MulticastActor& multicast,
           Tallies& tallies);

  /// One that is not a master's makes it forget everything: hosts register with the new master.
  void on_view(const SubnetViewPtr& view);
  /// Null while the SA must be silent.
  const DirectoryPtr& directory() const { return directory_; }
  Reporter& reporter() { return reporter_; }
  Outbox& outbox() { return outbox_; }

  /// False if the request's global route header names a port other than the one that sent it.
  bool is_genuine(const Request& request) const;

  /// Answers, or starts a search.
  void serve(Exchange& exchange);

 private:
  void look_up(Exchange& exchange);
  void change(Exchange& exchange);
  void count();

  MulticastActor& multicast_;
  Tallies& tallies_;
  DirectoryPtr directory_;
  Aliases aliases_;
  Services services_;
  Subscriptions subscriptions_;
  SwitchKeys switch_keys_;
  Outbox outbox_;
  Reporter reporter_;
};

}  // namespace weft::sa
