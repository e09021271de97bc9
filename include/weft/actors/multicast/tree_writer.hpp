#pragma once

#include <functional>
#include <memory>

#include "weft/actors/block_writer.hpp"
#include "weft/actors/subnet_view.hpp"
#include "weft/reactor/backoff.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/routing/multicast_tree.hpp"

namespace weft {

struct TreeReport {
  MulticastTables tables;
  std::vector<std::string> problems;
  std::shared_ptr<const BackboneMap> backbones;
};

/// Has a worker update the trees, and writes the result wave by wave. Whatever arrives meanwhile
/// makes the next update. A switch that does not take its blocks is excluded until it does.
/// Reactor thread only.
class TreeWriter {
 public:
  TreeWriter(EventLoop& loop, Workers& workers, BlockWriter& writer,
             std::function<void(TreeReport)> on_report);

  /// The view has routes, and the changes were made under it or an earlier one. With the first
  /// may come the `recalled` backbones of the last master, whose trees then stay if they can.
  void follow(const SubnetViewPtr& view, std::vector<MemberChange> changes,
              std::shared_ptr<const BackboneMap> recalled);
  /// Forgets the trees, and drops the work under way.
  void start_over();
  bool is_idle() const;

 private:
  struct Update;
  struct Term;

  template <class Step>
  auto in_term(Step step);

  void start_update();
  void begin_writes(std::shared_ptr<const Update> update);
  void write_some(std::size_t wave, std::size_t first);
  void check_some(std::size_t wave, std::size_t first);
  void finish_update();
  void raise_top(Lid highest_mlid);

  EventLoop& loop_;
  Workers& workers_;
  BlockWriter& writer_;
  std::function<void(TreeReport)> on_report_;
  Backoff retries_;
  /// Null until a group has a member.
  std::shared_ptr<Term> term_;
};

}  // namespace weft
