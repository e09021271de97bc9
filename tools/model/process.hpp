#pragma once

#include <memory>

#include "model/clock.hpp"
#include "model/random.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/state/journal_store.hpp"

// What a process needs besides its MAD ports, in virtual time and on one thread.
namespace weft::model {

/// Destroying it is killing its process: no task or timer of its own runs afterwards.
class VirtualLoop final : public EventLoop {
 public:
  explicit VirtualLoop(Clock& clock, std::optional<std::uint32_t> device = {})
      : clock_{clock}, owner_{device} {}
  ~VirtualLoop() override { stop(); }

  TimePoint now() const override { return clock_.now(); }
  void post(Task task) override { post_after(Duration::zero(), std::move(task)); }
  std::unique_ptr<Timer> make_timer(Task task) override;

  void post_after(Duration delay, Task task);
  /// Destroys the posted tasks, and accepts no more.
  void stop();

 private:
  class VirtualTimer;

  Clock& clock_;
  Clock::Owner owner_;
  bool stopped_ = false;
};

/// Each job takes a seeded time, so jobs overtake each other and the fabric changes meanwhile.
class VirtualWorkers final : public Workers {
 public:
  VirtualWorkers(VirtualLoop& loop, std::uint64_t seed) : loop_{loop}, random_{seed} {}

  using Workers::compute;
  void submit(Task work, Task done) override;
  bool is_idle() const { return running_ == 0; }

  Duration shortest_job = std::chrono::microseconds{10};
  Duration longest_job = std::chrono::milliseconds{2};

 private:
  VirtualLoop& loop_;
  Random random_;
  unsigned running_ = 0;
};

/// Outlives the managers that use it, as a directory would.
class MemoryStore final : public StateStore, public JournalStore {
 public:
  StoredState load(std::vector<std::string>& /*warnings*/) override { return state; }
  Result<> save(const LidBook& lids) override { return keep(state.lids, lids); }
  Result<> save(const KeyBook& keys) override { return keep(state.keys, keys); }
  void mark_as_own() override { state.is_own = true; }
  Result<std::string> read_journal() override { return journal; }
  Result<> replace_journal(std::string_view bytes) override {
    if (disk_full) return fail("No space left on device");
    journal = bytes;
    return {};
  }
  Result<> extend_journal(std::string_view bytes) override {
    journal += bytes.substr(0, disk_full ? bytes.size() / 2 : bytes.size());
    return disk_full ? fail("No space left on device") : Result<>{};
  }
  Marks& marks() override { return *lasting_marks; }

  StoredState state;
  std::string journal;
  /// Replace them, while no manager runs, as a reboot of its machine would.
  std::shared_ptr<Marks> lasting_marks = std::make_shared<Marks>();
  bool disk_full = false;
  unsigned saves = 0;

 private:
  template <class Book>
  Result<> keep(Book& stored, const Book& book) {
    if (disk_full) return fail("No space left on device");
    stored = book;
    ++saves;
    return {};
  }
};

}  // namespace weft::model
