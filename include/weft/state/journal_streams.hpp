#pragma once

#include "weft/routing/routes.hpp"
#include "weft/state/journal.hpp"
#include "weft/state/mirror_wire.hpp"

// The two ends of a journal as it grows. Both are slow, and belong to one worker at a time.

namespace weft {

/// Turns each state of one term into what a file and a mirror must add.
class JournalSource {
 public:
  struct Addition {
    std::string for_disk;
    /// Sealed, and without the secrets unless the SM_Key is one.
    std::string for_mirror;
    std::uint64_t journal = 0;
    /// It replaces all that came before.
    bool is_first = false;
  };

  /// `state` lacks only its routes.
  Addition add(SubnetState state, const RoutesPtr& routes, SecretKey sm_key);

 private:
  SubnetState last_;
  std::weak_ptr<const Routes> last_routes_;
  std::optional<SecretKey> sm_key_;
  std::uint64_t journal_ = 0;
  std::size_t offset_ = 0;
  std::ptrdiff_t room_ = 0;
};

/// Opens one journal's sealed frames, in pieces of any size.
class JournalReplica {
 public:
  struct Progress {
    /// Null if no batch was completed.
    SubnetStatePtr state;
    /// What made it, as a file would hold them.
    std::string frames;
    bool is_first = false;
  };

  explicit JournalReplica(std::uint64_t journal) : journal_{journal} {}

  /// After a failure it is of no more use.
  Result<Progress> take(std::string_view bytes, const MirrorSeal& seal);

 private:
  std::uint64_t journal_;
  /// The sealed frames so far, without their lengths.
  std::size_t offset_ = 0;
  std::string unread_;
  std::string frames_;
  JournalReader reader_;
};

}  // namespace weft
