#pragma once

#include <deque>

#include "model/kernel.hpp"
#include "weftsim/channel.hpp"

namespace weft::sim {

/// The model's side of an open umad device: Linux's ABI on top of a `Descriptor`.
class UmadDevice {
 public:
  /// MADs go out on `socket`, which must outlive this, and verdicts on `replies`.
  UmadDevice(model::Fabric& fabric, model::PortId end, int socket, OwnedFd replies);

  void handle(const Message& request);
  /// Sends what the program has room for.
  void flush();
  bool has_backlog() const { return !backlog_.empty(); }

 private:
  int register_agent(std::string_view request);
  int write(std::string_view bytes);
  void deliver(unsigned agent, const Arrival& arrival);

  int socket_;
  OwnedFd replies_;
  std::deque<std::string> backlog_;
  model::Descriptor descriptor_;
};

}  // namespace weft::sim
