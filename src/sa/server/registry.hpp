#pragma once

#include "sa/queries/switch_keys.hpp"
#include "sa/registrations/aliases.hpp"
#include "sa/registrations/services.hpp"
#include "sa/registrations/subscriptions.hpp"
#include "sa/reports/reporter.hpp"
#include "sa/server/trust_model.hpp"
#include "weft/actors/registration_holder.hpp"
#include "weft/sa/administrator.hpp"
#include "weft/state/journal_store.hpp"

namespace weft::sa {

/// All that the SA knows, and which part of it serves which request. SA thread only.
class Registry {
 public:
  using AliasWriter = std::function<void(NodeRef port, const GuidInfoRecord& block)>;

  Registry(SaEnvironment environment, BlockWriter& writer, AliasWriter write_aliases,
           MulticastActor& multicast, Tallies& tallies);

  /// Tell it every view: its `ServiceState` decides what is kept.
  void on_view(const SubnetViewPtr& view);
  /// Until the next view. All other requests are refused as busy.
  void answer_paths_from(const SubnetViewPtr& view);
  bool answers_only_paths() const { return directory_ && directory_ != last_directory_; }
  /// Null while the SA must be silent.
  const DirectoryPtr& directory() const { return directory_; }
  Reporter& reporter() { return reporter_; }
  Outbox& outbox() { return outbox_; }

  /// False if the request's global route header names a port other than the one that sent it.
  bool is_genuine(const Request& request) const;
  /// False if the enhanced trust model forbids the request.
  bool admits(const Request& request, Trust trust) {
    return trust_model_.admits(request, trust, *directory_);
  }

  /// Answers, or starts a search.
  void serve(Exchange& exchange);

  /// From now on, each change is marked before it is answered.
  void mark_changes_in(Marks& marks) { marks_ = &marks; }
  RegistrationHolder::Capture capture(RegistrationHolder::Occasion occasion);
  void restore(RegistrationHolder::SavedRegistrations saved);

 private:
  void follow(const SubnetViewPtr& view);
  void restore_saved();
  void forget_registrations();
  void look_up(Exchange& exchange);
  void change(Exchange& exchange);
  void count();

  MulticastActor& multicast_;
  Tallies& tallies_;
  DirectoryPtr directory_;
  /// The same, but kept through a pause, to show which ports came and went meanwhile.
  DirectoryPtr last_directory_;
  Aliases aliases_;
  TrustModel trust_model_{aliases_};
  Services services_;
  Subscriptions subscriptions_;
  SwitchKeys switch_keys_;
  Outbox outbox_;
  Reporter reporter_;

  Marks* marks_ = nullptr;
  std::optional<RegistrationHolder::SavedRegistrations> saved_;
  /// All but the groups, in stored form. Nothing if they have changed since.
  std::optional<Registrations> captured_;
  /// The final capture has been made.
  bool is_frozen_ = false;
};

}  // namespace weft::sa
