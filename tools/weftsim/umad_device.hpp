#pragma once

#include <deque>

#include "model/kernel.hpp"
#include "weftsim/write_ring.hpp"

namespace weft::sim {

/// The model's side of an open umad device: Linux's ABI on top of a `Descriptor`.
class UmadDevice {
 public:
  /// MADs go out on `socket`, which must outlive this, and verdicts on `replies`.
  UmadDevice(model::Fabric& fabric, model::PortId end, int socket, OwnedFd replies);

  /// The ring must be empty, or this would overtake earlier writes.
  void handle(const Message& request);
  /// Takes the oldest write from the ring. False if there is none.
  bool take_write() {
    return ring_ && ring_->pop([this](std::string_view bytes) { write(bytes); });
  }
  /// Asks for a message after the next write. False if one is waiting already.
  bool request_waking() { return !ring_ || ring_->request_waking(); }
  /// Sends what the program has room for.
  void flush();
  bool has_backlog() const { return !backlog_.empty(); }

 private:
  int register_agent(std::string_view request);
  int write(std::string_view bytes);
  void deliver(unsigned agent, const Arrival& arrival);

  int socket_;
  OwnedFd replies_;
  WriteRing::Mapping ring_;
  /// Messages, each of one or more MADs.
  std::deque<std::string> backlog_;
  model::Descriptor descriptor_;
};

}  // namespace weft::sim
