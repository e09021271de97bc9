#include "weft/control/plan/plan_answer.hpp"

#include "control/answer.hpp"
#include "weft/config/site_review.hpp"
#include "weft/control/inspection.hpp"

namespace weft {
namespace {

Answer tally_fields(const Forecast::Tally& tally) {
  return {{"count", tally.count}, {"examples", tally.examples}};
}

Answer balance_fields(const RouteQuality& quality) {
  return {{"busiest_link", quality.busiest_link_pairs()},
          {"random_bandwidth", quality.random_bandwidth},
          {"shift_bandwidth", quality.shift_bandwidth},
          {"unreachable_host_pairs", quality.unreachable_host_pairs}};
}

}  // namespace

std::string plan_answer(std::string_view occasion, const Configuration& configuration,
                        const Forecast& forecast) {
  const Pass& pass = forecast.pass;
  const Census census = take_census(*pass.routes.topology);
  std::vector<std::string> notes = configuration.notices;
  for (const auto* more : {&pass.routes.fallbacks, &pass.warnings, &pass.notes}) {
    notes.insert(notes.end(), more->begin(), more->end());
  }
  const std::string& file = configuration.config_file;
  return as_line({
      {"occasion", occasion},
      {"config_file", file.empty() ? Answer{} : Answer(file)},
      {"disturbs_traffic", forecast.disturbs_traffic()},
      {"switches", census.switches},
      {"hosts", census.hosts},
      {"lids_changed", tally_fields(forecast.lids_changed)},
      {"gids_changed", tally_fields(forecast.gids_changed)},
      {"links_bounced", tally_fields(forecast.links_bounced)},
      {"links_waiting", tally_fields(forecast.links_waiting)},
      {"pkeys_gained", tally_fields(forecast.pkeys_gained)},
      {"pkeys_lost", tally_fields(forecast.pkeys_lost)},
      {"pkeys_moved", tally_fields(forecast.pkeys_moved)},
      {"engine", engine_name(pass.routes.engine)},
      {"keeps_tables", pass.kind == PassKind::kAdopted},
      {"paths_moved", forecast.paths_moved ? Answer(*forecast.paths_moved) : Answer{}},
      {"before", forecast.before ? balance_fields(*forecast.before) : Answer{}},
      {"after", balance_fields(forecast.after)},
      {"adaptive_switches", tally_fields(forecast.adaptive_switches)},
      {"virtualized_ports", tally_fields(forecast.virtualized_ports)},
      {"aggregation_nodes", tally_fields(forecast.aggregation_nodes)},
      {"losses", review_site(configuration).losses},
      {"notes", notes},
  });
}

Result<std::string> plan_reload(Configuration running, const std::string& file,
                                const Places& places, const SubnetView& view, Parallel& parallel) {
  if (!file.empty()) running.config_file = file;
  const Result<Configuration> next = reload_configuration(running, places);
  if (!next) return fail("the reload would be refused: {}", next.error().message);
  const Result<Forecast> forecast = forecast_reload(view, *next->options, {&parallel});
  if (!forecast) return forecast.error();
  return plan_answer("reload", *next, *forecast);
}

}  // namespace weft
