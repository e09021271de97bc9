#include "weft/actors/multicast/tree_writer.hpp"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

constexpr std::size_t kMftBlocksAtOnce = 1024;
constexpr std::size_t kMftChecksAtOnce = 64;
constexpr unsigned kLeastMlidsBelowTop = 1024;

MftWave all_blocks_of(const MulticastTables& tables) {
  MftWave blocks;
  for (const auto* entry = tables.from({}); entry != nullptr; entry = tables.after(*entry)) {
    blocks.emplace_back(*entry);
  }
  return blocks;
}

}  // namespace

struct TreeWriter::Update {
  std::vector<MftWave> waves;
  Lid highest_mlid;
  TreeReport report;
  /// The first wave is the outcome of the others, and is only read. If every switch holds it they
  /// are left out, since they begin by clearing the blocks, which cuts every group off.
  bool may_be_in_place = false;

  bool only_reads(std::size_t wave) const { return may_be_in_place && wave == 0; }
};

struct TreeWriter::Term {
  /// For the next update.
  TreeOrders orders;
  bool is_due = false;
  /// A worker has `trees` to itself, or the writes of `update` are under way.
  bool is_updating = false;
  std::shared_ptr<MulticastTrees> trees = std::make_shared<MulticastTrees>();
  std::shared_ptr<const Update> update;
  /// A switch that the update counted on has not taken its blocks.
  bool has_failed = false;
  Lid top;
  std::shared_ptr<const BackboneMap> backbones;
};

// Wraps a continuation so that it runs only within this term.
template <class Step>
auto TreeWriter::in_term(Step step) {
  return [term = std::weak_ptr{term_}, step = std::move(step)](auto&&... arguments) {
    if (!term.expired()) step(std::forward<decltype(arguments)>(arguments)...);
  };
}

TreeWriter::TreeWriter(EventLoop& loop, Workers& workers, BlockWriter& writer,
                       std::function<void(TreeReport)> on_report)
    : loop_{loop},
      workers_{workers},
      writer_{writer},
      on_report_{std::move(on_report)},
      retries_{loop, [this] {
                 term_->is_due = term_->orders.retries_excluded = true;
                 start_update();
               }} {}

void TreeWriter::follow(const SubnetViewPtr& view, std::vector<MemberChange> changes,
                        std::shared_ptr<const BackboneMap> recalled) {
  if (!term_ && changes.empty()) return;
  if (!term_) {
    term_ = std::make_shared<Term>();
    term_->orders.recalled = std::move(recalled);
  }
  TreeOrders& orders = term_->orders;
  if (orders.topology != view->topology) {
    // These may be the last to hold an earlier fabric.
    release_on_worker(workers_, std::make_shared<const SubnetView>(SubnetView{
                                    std::move(orders.topology), std::move(orders.routes)}));
    orders.retries_excluded = true;
  }
  orders.topology = view->topology;
  orders.routes = view->routes;
  orders.options = view->options;
  if (!changes.empty()) orders.changes.push_back(std::move(changes));
  term_->is_due = true;
  start_update();
}

void TreeWriter::start_over() {
  retries_.reset();
  if (term_) release_on_worker(workers_, std::make_shared<const Term>(std::move(*term_)));
  term_.reset();
}

bool TreeWriter::is_idle() const { return !term_ || !term_->is_updating; }

void TreeWriter::start_update() {
  Term& term = *term_;
  if (term.is_updating || !std::exchange(term.is_due, false)) return;
  term.is_updating = true;
  TreeOrders& next = term.orders;
  // No tree leads to a switch that is away, and it is written afresh when it returns.
  std::erase_if(next.excluded, [&next](SwitchIndex index) {
    return next.topology->find(NodeRef::to_switch(index)) == nullptr;
  });
  auto changes = std::exchange(next.changes, {});
  const auto orders = std::make_shared<TreeOrders>(next);
  orders->changes = std::move(changes);
  next.retries_excluded = next.was_cut_short = false;
  next.recalled = nullptr;
  workers_.compute(
      [trees = term.trees, orders, last = std::move(term.update)]() mutable {
        last.reset();
        const TreeOrders taken = std::move(*orders);
        Update update{trees->update(taken),
                      trees->highest_mlid(),
                      {trees->tables(), trees->problems(), trees->backbones()},
                      taken.recalled != nullptr};
        if (update.may_be_in_place) {
          update.waves.insert(update.waves.begin(), all_blocks_of(trees->tables()));
        }
        if (!taken.excluded.empty()) {
          update.report.problems.push_back(fmt::format(
              "{} switches, the first being {}, do not take their multicast tables, so no tree "
              "leads to them",
              taken.excluded.size(), taken.topology->switches[*taken.excluded.begin()]->label()));
        }
        return std::make_shared<const Update>(std::move(update));
      },
      in_term(std::bind_front(&TreeWriter::begin_writes, this)));
}

void TreeWriter::begin_writes(std::shared_ptr<const Update> update) {
  on_report_(update->report);
  if (std::exchange(term_->backbones, update->report.backbones) != update->report.backbones) {
    writer_.note_new_backbones();
  }
  raise_top(update->highest_mlid);
  term_->update = std::move(update);
  write_some(0, 0);
}

void TreeWriter::write_some(std::size_t wave, std::size_t first) {
  if (wave == term_->update->waves.size()) return finish_update();
  const MftWave& blocks = term_->update->waves[wave];
  const std::size_t end = std::min(first + kMftBlocksAtOnce, blocks.size());
  const auto push =
      term_->update->only_reads(wave) ? &BlockWriter::expect_block : &BlockWriter::want_block;
  for (std::size_t at = first; at < end; ++at) {
    const auto& [address, block] = blocks[at];
    (writer_.*push)(NodeRef::to_switch(address.switch_index),
                    AttributeId::kMulticastForwardingTable, address.modifier(), block.bytes);
  }
  if (end < blocks.size()) return loop_.post(in_term([this, wave, end] { write_some(wave, end); }));
  writer_.when_blocks_settle(in_term([this, wave] { check_some(wave, 0); }));
}

// A switch that missed a removal still forwards as before, and the next wave could close a loop.
void TreeWriter::check_some(std::size_t wave, std::size_t first) {
  Term& term = *term_;
  const MftWave& blocks = term.update->waves[wave];
  std::size_t at = first;
  for (std::size_t checks = 0; at < blocks.size() && checks < kMftChecksAtOnce; ++checks) {
    const SwitchIndex index = blocks[at].first.switch_index;
    while (at < blocks.size() && blocks[at].first.switch_index == index) ++at;
    if (writer_.holds_blocks(NodeRef::to_switch(index), AttributeId::kMulticastForwardingTable)) {
      term.is_due |= term.orders.excluded.erase(index) != 0;
    } else if (term.update->only_reads(wave)) {
      return write_some(wave + 1, 0);
    } else {
      term.has_failed |= term.orders.excluded.insert(index).second;
    }
  }
  if (at < blocks.size()) return loop_.post(in_term([this, wave, at] { check_some(wave, at); }));
  if (term.update->only_reads(wave)) return finish_update();
  if (!std::exchange(term.has_failed, false)) return write_some(wave + 1, 0);
  term.is_due = true;
  term.orders.was_cut_short = wave + 1 < term.update->waves.size();
  finish_update();
}

void TreeWriter::finish_update() {
  Term& term = *term_;
  term.is_updating = false;
  term.orders.excluded.empty() ? retries_.reset() : retries_.schedule();
  start_update();
}

// A change may cost an SMP to every switch, so the top doubles and never falls.
void TreeWriter::raise_top(Lid highest_mlid) {
  if (highest_mlid <= term_->top) return;
  const unsigned first = kFirstMulticastLid.value();
  const unsigned end =
      first + std::max(kLeastMlidsBelowTop, std::bit_ceil(highest_mlid.value() - first + 1));
  term_->top = Lid{std::min<unsigned>(end, kPermissiveLid.value()) - 1};
  writer_.want_multicast_top(term_->top);
}

}  // namespace weft
