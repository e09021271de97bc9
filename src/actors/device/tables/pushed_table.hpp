#pragma once

#include <map>
#include <utility>

#include "actors/device/tables/table.hpp"

namespace weft {

/// A table whose blocks another actor works out, and which is written as soon as one changes.
class PushedTable final : public Table {
 public:
  static constexpr Kind kMulticast{"multicast forwarding table",
                                   AttributeId::kMulticastForwardingTable, std::nullopt,
                                   Purpose::kMulticast};
  /// A host can change its aliases without end, so nothing must wait for them to settle.
  static constexpr Kind kGuids{"alias GUIDs", AttributeId::kGuidInfo, std::nullopt,
                               Purpose::kAside};

  using Table::Table;

  void want(std::uint32_t modifier, const SmpData& data) {
    if (std::exchange(has_expected_, false)) drop_unmet_expectations();
    if (const auto block = put(modifier, data)) write(*block, 1);
  }

  /// Reads the block. If it differs it stays unknown, and waits for `want`.
  void expect(std::uint32_t modifier, const SmpData& data) {
    has_expected_ = true;
    if (const auto block = put(modifier, data)) read(Purpose::kMulticast, *block, 1);
  }

  void clear() {
    resize(0, State::kUnused);
    contents_.clear();
    places_.clear();
  }

  void forget() override {
    mark(0, size(), State::kUnknown);
    catch_up();
  }

  /// Whether `test(modifier, data, is_unknown)` holds for some block.
  template <class Test>
  bool any_block(Test&& test) const {
    for (Block block = 0; block < size(); ++block) {
      if (test(modifier(block), wanted(block), state(block) == State::kUnknown)) return true;
    }
    return false;
  }

 private:
  struct Content {
    std::uint32_t modifier;
    SmpData data;
  };

  /// They may be wanted only in a later wave, and must not count against the device before that.
  void drop_unmet_expectations() {
    for (Block block = 0; block < size(); ++block) {
      if (state(block) == State::kUnknown && !is_being_written(block))
        mark(block, 1, State::kUnused);
    }
  }

  /// The block, unless the device is known to hold this.
  std::optional<Block> put(std::uint32_t modifier, const SmpData& data) {
    const auto [place, is_new] = places_.try_emplace(modifier, static_cast<Block>(size()));
    const Block block = place->second;
    if (is_new) contents_.push_back({modifier, data});
    resize(contents_.size(), State::kUnknown);
    if (state(block) == State::kConfirmed && contents_[block].data == data) return {};
    contents_[block].data = data;
    mark(block, 1, State::kUnknown);
    return block;
  }

  std::uint32_t modifier(Block block) const override { return contents_[block].modifier; }
  bool exists(Block block) const override;
  SmpData wanted(Block block) const override { return contents_[block].data; }

  std::vector<Content> contents_;
  std::map<std::uint32_t, Block> places_;
  bool has_expected_ = false;
};

}  // namespace weft
