#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "weft/fabric/topology.hpp"
#include "weft/reactor/event_loop.hpp"
#include "weft/wire/mad.hpp"

namespace weft {

/// How the multicast actor and the SA put their tables into devices. Reactor thread only.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  /// The device's actor remembers the block and sends it unless the device is known to hold it.
  /// It sends it again after a timeout, a reboot or an absence. Losing mastership forgets it.
  virtual void want_block(NodeRef node, AttributeId attribute, std::uint32_t modifier,
                          const SmpData& data) = 0;

  /// For a block that the device probably holds already: it is read, and confirmed if it agrees.
  virtual void expect_block(NodeRef /*node*/, AttributeId /*attribute*/, std::uint32_t /*modifier*/,
                            const SmpData& /*data*/) {}

  /// Whether the device has confirmed every block of this kind that is wanted. Blocks settle
  /// without that if it refuses them, does not answer or is away.
  virtual bool holds_blocks(NodeRef node, AttributeId attribute) = 0;

  /// MulticastFDBTop, for the switches that have one.
  virtual void want_multicast_top(Lid top) = 0;

  /// The stored state must be captured again, though no host has registered.
  virtual void note_new_backbones() {}

  /// Runs `task` once no wanted block is waiting or in flight.
  virtual void when_blocks_settle(Task task) = 0;

  using BlockReader = std::function<void(std::uint32_t modifier, const SmpData& data)>;
  /// Reads blocks of a switch's P_Key tables in the background. `reader` replaces the switch's
  /// earlier one, and hears only of blocks that are answered.
  virtual void read_pkey_blocks(NodeRef /*node*/, std::span<const std::uint32_t> /*modifiers*/,
                                const BlockReader& /*reader*/) {}
};

}  // namespace weft
