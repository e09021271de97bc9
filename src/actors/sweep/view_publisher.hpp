#pragma once

#include "actors/election/election_actor.hpp"
#include "actors/sweep/stored_books.hpp"

namespace weft {

/// Shows other threads and the observers what the actors know.
class ViewPublisher {
 public:
  ViewPublisher(Workers& workers, FabricReader& fabric, const ElectionActor& election,
                const StoredBooks& books)
      : workers_{workers}, fabric_{fabric}, election_{election}, books_{books} {}

  void observe(SubnetObserver& observer) { observers_.push_back(&observer); }
  const std::vector<SubnetObserver*>& observers() const { return observers_; }
  const Published<SubnetView>& view() const { return view_; }

  /// The last view stays, for an SA that answers until the process ends.
  void hold() { is_held_ = true; }
  void publish(RoutesPtr routes, bool is_provisional = false) {
    fabric_.agenda.take_news();
    if (is_held_) return;
    const auto view =
        std::make_shared<const SubnetView>(SubnetView{.topology = fabric_.snapshots.take(),
                                                      .routes = std::move(routes),
                                                      .options = fabric_.settings.options,
                                                      .managers = election_.managers(),
                                                      .lid_book = books_.lids(),
                                                      .is_provisional = is_provisional});
    SubnetViewPtr earlier = view_.read();
    view_.publish(view);
    for (SubnetObserver* observer : observers_) observer->on_view(view);
    release_on_worker(workers_, std::move(earlier));
    fabric_.snapshots.renew();
  }

 private:
  Workers& workers_;
  FabricReader& fabric_;
  const ElectionActor& election_;
  const StoredBooks& books_;
  std::vector<SubnetObserver*> observers_;
  Published<SubnetView> view_;
  bool is_held_ = false;
};

}  // namespace weft
