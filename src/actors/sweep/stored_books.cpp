#include "actors/sweep/stored_books.hpp"

#include <spdlog/spdlog.h>

#include "weft/state/keys/key_ring.hpp"

namespace weft {
namespace {

constexpr std::chrono::seconds kLongestSaveRetryPause{4};

}  // namespace

StoredBooks::StoredBooks(const Environment& environment, FabricReader& fabric)
    : workers_{environment.workers},
      store_{environment.store},
      fabric_{fabric},
      settings_{fabric.settings},
      problems_{fabric.problems},
      retries_{environment.loop, [this] { save(); }} {}

void StoredBooks::load(const Term& term, Task done) {
  // What is in memory is newer.
  if (is_saving_ || lids_are_unsaved_ || keys_to_save_ || mirrored_keys_are_unsaved_) return done();
  workers_.compute(
      [&store = store_, quiet = has_loaded_] {
        std::vector<std::string> warnings;
        StoredState state = store.load(warnings);
        for (const std::string& warning : warnings) {
          if (!quiet) spdlog::warn("{}", warning);
        }
        return state;
      },
      term.guard([this, done = std::move(done)](StoredState state) {
        has_loaded_ = true;
        is_own_ = state.is_own;
        lids_ = std::make_shared<const LidBook>(std::move(state.lids));
        settings_.stored_keys = std::make_shared<const KeyBook>(std::move(state.keys));
        done();
      }));
}

void StoredBooks::keep_lids(LidBook book, Task tried) {
  release_on_worker(workers_,
                    std::exchange(lids_, std::make_shared<const LidBook>(std::move(book))));
  lids_are_unsaved_ = true;
  waiting_.push_back(std::move(tried));
  save();
}

void StoredBooks::mirror_lids(std::shared_ptr<const LidBook> book) {
  release_on_worker(workers_, std::exchange(lids_, std::move(book)));
  lids_are_unsaved_ = true;
  save();
}

void StoredBooks::mirror_keys(std::shared_ptr<const KeyBook> book) {
  release_on_worker(workers_, std::exchange(settings_.stored_keys, std::move(book)));
  mirrored_keys_are_unsaved_ = true;
  save();
}

void StoredBooks::mark_as_own() {
  if (std::exchange(is_own_, true)) return;
  mark_is_unsaved_ = true;
  save();
}

void StoredBooks::keep_keys(TopologyPtr topology, Task tried) {
  const KeyOptions& keys = settings_.options->keys;
  if (keys.m_key == SecretKey{} && !keys.m_key_per_port && settings_.stored_keys->m_keys.empty())
    return;
  keys_to_save_ = std::move(topology);
  if (tried) waiting_.push_back(std::move(tried));
  save();
}

// After a failure, the sweeps have gone on and left the ports the keys that they had.
void StoredBooks::note_keys_stored(bool is_late) {
  const bool was_stored = std::exchange(settings_.keys_are_stored, true);
  if (was_stored || !is_late || !settings_.options->keys.m_key_per_port) return;
  Inventory& inventory = fabric_.inventory;
  inventory.for_each_device([&](DeviceActor& device) { inventory.mark_unconfigured(device); });
  fabric_.agenda.note(Change::kMinor);
}

// One save at a time, so that an older book never lands last.
void StoredBooks::save() {
  if (is_saving_ ||
      (!lids_are_unsaved_ && !keys_to_save_ && !mark_is_unsaved_ && !mirrored_keys_are_unsaved_))
    return;
  is_saving_ = true;
  using Saved = std::pair<Result<>, std::shared_ptr<const KeyBook>>;
  const auto lids = std::exchange(lids_are_unsaved_, false) ? lids_ : nullptr;
  const TopologyPtr topology = std::exchange(keys_to_save_, nullptr);
  const auto mirrored =
      std::exchange(mirrored_keys_are_unsaved_, false) ? settings_.stored_keys : nullptr;
  workers_.compute(
      [&store = store_, lids, mirrored, topology, keys = settings_.stored_keys,
       options = settings_.options, marks = std::exchange(mark_is_unsaved_, false)]() -> Saved {
        if (marks) store.mark_as_own();
        Result<> outcome = lids ? store.save(*lids) : Result<>{};
        if (outcome && mirrored) outcome = store.save(*mirrored);
        if (!outcome || !topology) return {outcome, keys};
        auto fresh =
            std::make_shared<const KeyBook>(updated_key_book(*keys, *topology, options->keys));
        if (*fresh != *keys) outcome = store.save(*fresh);
        return {outcome, outcome ? fresh : keys};
      },
      [this, lids, mirrored, topology, tried = std::exchange(waiting_, {})](const Saved& saved) {
        is_saving_ = false;
        if (topology) settings_.stored_keys = saved.second;
        if (saved.first) {
          problems_.resolve({Topic::kStorage});
          retries_.reset();
          if (topology && !keys_to_save_) note_keys_stored(tried.empty());
        } else {
          lids_are_unsaved_ = lids_are_unsaved_ || lids != nullptr;
          mirrored_keys_are_unsaved_ |= mirrored != nullptr;
          if (!keys_to_save_) keys_to_save_ = topology;
          problems_.raise({Topic::kStorage}, saved.first.error().message);
          retries_.schedule(kLongestSaveRetryPause);
        }
        for (const Task& task : tried) task();
        if (saved.first || !waiting_.empty()) save();
      });
}

}  // namespace weft
