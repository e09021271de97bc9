#include "actors/sweep/route_planner.hpp"

#include <spdlog/spdlog.h>

#include "weft/base/assert.hpp"
#include "weft/base/progress.hpp"
#include "weft/routing/repair.hpp"
#include "weft/state/stored_routes.hpp"

namespace weft {

RoutePlanner::RoutePlanner(Workers& workers, const DeviceContext& context)
    : workers_{workers}, context_{context}, term_{context.mastership.term()} {}

void RoutePlanner::plan(TopologyPtr topology, Scope scope, std::function<void(Outcome)> done) {
  const Inventory& inventory = context_.inventory;
  job_ = {{}, inventory.graph_revision(), scope};
  release_on_worker(workers_, std::move(untidy_));  // it would not fit the routes to come
  const bool is_repair = scope == Scope::kRepair;
  const Routed& from = is_repair ? committed_ : latest_;
  const bool takes_proposal = !is_repair && has_proposal();
  const Routed next{nullptr,      is_repair ? from.options : context_.settings.options,
                    job_->graph,  is_repair ? from.options_version : options_version_,
                    from.version, takes_proposal ? proposed_for_ : from.proposal};
  auto request = std::make_shared<PlanRequest>(
      PlanRequest{.topology = std::move(topology),
                  .options = next.options,
                  .installed = std::vector<InstalledLft>(inventory.switch_slots(), {.idle = true}),
                  .previous = from.routes,
                  .being_installed = being_installed_,
                  .proposed = takes_proposal ? proposed_ : nullptr,
                  .graph_changed = next.graph != from.graph,
                  .options_changed = next.options_version != from.options_version});
  if (remembered_) {
    request->remembered = [state = remembered_](const TopologyPtr& now) {
      return stored_routes_for(*state, now, stored_slots(*state, *now));
    };
  }
  inventory.for_each_switch([&](const SwitchActor& each) {
    if (!each.standing().admitted) return;
    InstalledLft& installed = request->installed[each.ref().index];
    installed = each.lft().installed(each.is_idle());
    if (each.adaptive_routing().is_on() && each.lft().is_unread()) {
      request->unreadable.push_back(each.ref().index);
    }
    installed.lagging = is_left_behind(each, scope);
    installed.overdue = context_.settings.overdue.contains(each.ref().index);
  });
  const std::stop_token token = job_->stop.get_token();
  workers_.compute(
      [request = std::move(request), workers = &workers_, token] {
        const auto log = [](const std::string& line) { spdlog::info("{}", line); };
        return make_plan(*request, {workers, token, progress_lines(log)});
      },
      term_.guard([this, token, next, done = std::move(done)](Outcome outcome) {
        if (token.stop_requested())
          return release_on_worker(workers_, outcome ? *outcome : nullptr);
        job_.reset();
        last_was_cancelled_ = false;
        if (outcome) {
          release_on_worker(workers_, std::exchange(latest_, next).routes);
          latest_.routes = (*outcome)->routes;
          if ((*outcome)->pass) latest_.version = ++passes_;
          if (latest_.version != proposed_for_) release_on_worker(workers_, std::move(proposed_));
          release_on_worker(workers_, std::move(remembered_));
        }
        done(std::move(outcome));
      }));
}

void RoutePlanner::propose(RoutesPtr routes) {
  release_on_worker(workers_, std::exchange(proposed_, std::move(routes)));
  proposed_for_ = latest_.version;
}

void RoutePlanner::inherit(RoutesPtr routes, std::uint64_t graph) {
  being_installed_ = routes;
  latest_ = committed_ = {std::move(routes), context_.settings.options, graph, options_version_,
                          ++passes_};
}

bool RoutePlanner::is_current() const {
  return latest_.routes == committed_.routes &&
         latest_.graph == context_.inventory.graph_revision();
}

void RoutePlanner::cancel_if_overtaken() {
  if (!job_ || job_->graph == context_.inventory.graph_revision()) return;
  const bool delays_repair =
      job_->scope != Scope::kRepair && committed_.routes && context_.agenda.repair_due_since();
  if (std::exchange(last_was_cancelled_, true) && !delays_repair) return;
  std::exchange(job_, std::nullopt)->stop.request_stop();
}

void RoutePlanner::stop() {
  if (job_) job_->stop.request_stop();
  for (RoutesPtr* routes : {&latest_.routes, &committed_.routes, &being_installed_, &proposed_}) {
    release_on_worker(workers_, std::move(*routes));
  }
  release_on_worker(workers_, std::move(untidy_));
}

void RoutePlanner::tidy_up(TopologyPtr topology) {
  if (!is_current()) return;
  WEFT_ASSERT(topology->generation >= latest_.routes->topology->generation);
  const auto replace = [this](RoutesPtr routes) {
    release_on_worker(workers_, std::exchange(latest_.routes, routes));
    being_installed_ = committed_.routes = std::move(routes);
  };
  // With the ports as the sweep left them, the next repair finds only real changes.
  auto current = std::make_shared<Routes>(*latest_.routes);
  current->topology = topology;
  replace(std::move(current));
  if (std::exchange(is_tidying_, true)) {
    untidy_ = std::move(topology);
    return;
  }
  workers_.compute(
      [routes = latest_.routes, options = latest_.options] {
        // One thread is enough here, and leaves the others to a repair.
        return std::make_shared<const Routes>(prepared_for_repair(*routes, options->routing));
      },
      term_.guard([this, replace, before = latest_.routes](RoutesPtr tidied) mutable {
        is_tidying_ = false;
        if (latest_.routes == before && !job_) replace(std::move(tidied));
        release_on_worker(workers_, std::move(before));
        if (untidy_ && !job_) tidy_up(std::exchange(untidy_, nullptr));
      }));
}

}  // namespace weft
