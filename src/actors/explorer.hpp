#pragma once

#include "actors/discovery.hpp"

namespace weft {

inline SmpPipeline::Limits pipeline_limits(const SmpOptions& options) {
  return {options.timeout, options.retries, options.max_wire_smps};
}

/// The parts that find a fabric and talk to its devices: all that a read-only survey needs.
struct Explorer {
  /// `on_progress` is told when the inventory changes or some kind of work runs out.
  Explorer(EventLoop& loop, MadPort& port, std::shared_ptr<const Options> options,
           const Task& on_progress)
      : pipeline{loop, port, pipeline_limits(options->smp)},
        workload{on_progress},
        inventory{on_progress},
        context{pipeline, workload, inventory, problems, std::move(options)},
        link_policy{loop, inventory},
        discovery{context, link_policy} {}

  SmpPipeline pipeline;
  Workload workload;
  Inventory inventory;
  Problems problems;
  DeviceContext context;
  LinkPolicy link_policy;
  Discovery discovery;
};

}  // namespace weft
