#pragma once

#include "actors/device/device_context.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/state/journal_streams.hpp"
#include "weft/state/recovered_state.hpp"

namespace weft {

/// Fetches the master's journal, and has workers decode and check it.
class MirrorClient final : private GmpSource {
 public:
  struct Hooks {
    /// There is a new state. `frames` are what made it, as a file would hold them.
    std::function<void(const SubnetState&, std::string frames, bool is_first)> on_state;
    Task on_silence;
  };

  MirrorClient(Workers& workers, const DeviceContext& context, Hooks hooks)
      : workers_{workers}, context_{context}, hooks_{std::move(hooks)} {}

  /// Asks how far the master has come, and fetches what is new.
  void poll(Lid master);
  /// Sends no more until the next poll. The mirror stays.
  void pause();
  void clear();
  void on_notice(const MadAddress& from);
  /// Something else has shown the master to be alive.
  void note_sign_of_life();

  const Mirror& mirror() const { return mirror_; }

 private:
  using Decoded = JournalReplica::Progress;
  /// A stretch of the journal that is on its way.
  struct Fetch {
    std::string bytes;
    std::size_t asked = 0;
    std::size_t received = 0;
    unsigned in_flight = 0;
    bool has_failed = false;
  };

  bool next_gmp(Gmp& gmp) override;
  void on_gmp_end(const Gmp& gmp, const GmpReply& reply) override;
  void ask_for_status();
  void take_status(const Gmp& gmp, const GmpReply& reply);
  void fetch_more();
  void take_data(const Gmp& gmp, const GmpReply& reply);
  void decode(std::string bytes);
  void take_decoded(Result<Decoded> decoded);

  Workers& workers_;
  const DeviceContext& context_;
  Hooks hooks_;
  MirrorSeal seal_;
  Mirror mirror_;
  /// `kNoLid` while paused.
  Lid master_;
  bool wants_status_ = false;
  /// Only the answer to the last request counts.
  std::optional<std::uint64_t> challenge_;
  std::uint64_t last_challenge_ = unique_number();
  TimePoint asked_at_;

  std::uint64_t journal_ = 0;
  std::size_t length_ = 0;
  std::size_t decoded_ = 0;
  /// Null once the journal has proved worthless.
  std::shared_ptr<JournalReplica> replica_;
  std::optional<Fetch> fetch_;
  bool is_decoding_ = false;
};

}  // namespace weft
