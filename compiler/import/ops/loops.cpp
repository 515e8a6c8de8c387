// A loop starts out in its simplest form: no condition, and carried values that keep their shapes. Each
// time its body turns out to need more, the form is revised and the body is built again.
//
// A value whose extents change is carried padded to a capacity, with the extents beside it.
#include "compiler/import/ops/loops.h"

#include <algorithm>

#include "compiler/import/bounds.h"

namespace onnx2cpp::importer {
namespace {

/// Growth is followed for this many trips. A longer loop must reach its greatest extents within them.
constexpr int64_t kMostFollowedTrips = int64_t{1} << 14;
/// How often capacities are revised, in search of ones that the body stays within.
constexpr int kMostGuesses = 6;
constexpr int64_t kGuessFactor = 16;

/// An axis of a carried or stacked value.
struct Place {
  int value = 0;
  int axis = 0;
  bool operator==(const Place&) const = default;
};

/// Axes of carried values whose extents change, but always equal each other.
struct Growth {
  std::vector<Place> places;
  Dim first;
  int64_t capacity = 0;
  bool given = false;  ///< By --bound.
  Dim current;         ///< These two belong to the body that is being built.
  Dim next;
};

/// Abandons the body that is being built.
struct Revised : std::exception {};

bool is_always_true(Value condition) { return !condition || known_dim(condition) == 1; }

Dim extent_at(const TypedValues& values, Place place) { return values[place.value].value.dim(place.axis); }

class LoopBuilder {
 public:
  LoopBuilder(const Call& call, const LoopStart& start, const LoopBody& body)
      : call_(call),
        builder_(*call.builder),
        start_(start),
        body_(body),
        conditional_(start.must_stop || !is_always_true(start.running)) {}

  TypedValues run() {
    while (true) {
      try {
        return attempt();
      } catch (const Revised&) {
        continue;
      }
    }
  }

 private:
  /// What is carried: the condition, the values, each growth's extent, and each uneven extent.
  TypedValues attempt() {
    Values initial;
    if (conditional_) initial.push_back(flag(start_.running));
    for (int i = 0; i < length(start_.carried); ++i) initial.push_back(padded(start_.carried, i));
    for (const Growth& growth : growths_) initial.push_back(dim_value(builder_, growth.first));
    initial.resize(initial.size() + uneven_.size(), dim_value(builder_, 0));
    const auto body = [this](const Dim& counter, const Values& carried) { return trip(counter, carried); };
    const Values results = conditional_ ? builder_.loop_while(start_.most_trips, initial, body)
                                        : builder_.loop(start_.most_trips, initial, body);
    if (start_.must_stop) builder_.check(~results[0], Status::BadShape);

    TypedValues outputs = unpack(results);
    const auto stacked = results.begin() + length(initial);
    for (int i = 0; i < length(stacked_types_); ++i) {
      Value x = stacked[i];
      for (int k = 0; k < length(uneven_); ++k) {
        if (uneven_[k].value != i) continue;
        const int axis = uneven_[k].axis + 1;
        x = slice(x, axis, 0, builder_.bind(stacked[k - length(uneven_)], 0, x.dim(axis).max()));
      }
      outputs.push_back({x, stacked_types_[i]});
    }
    return outputs;
  }

  ir::Trip trip(const Dim& counter, const Values& carried) {
    LoopTrip yielded = body_(counter, unpack(carried));
    if (yielded.carried.size() != start_.carried.size()) fail("its body has too few outputs");
    if (!conditional_ && !is_always_true(yielded.running)) {
      conditional_ = true;
      throw Revised();
    }
    find_growths(yielded.carried);
    choose_capacities();
    find_uneven_extents(yielded.stacked);

    ir::Trip trip;
    for (const Growth& growth : growths_)
      builder_.require_at_most(growth.next, growth.capacity, "the capacity of a carried value");
    if (conditional_) trip.carried.push_back(flag(yielded.running));
    for (int i = 0; i < length(yielded.carried); ++i) trip.carried.push_back(padded(yielded.carried, i));
    for (const Growth& growth : growths_) trip.carried.push_back(dim_value(builder_, growth.next));
    trip.stacked = Results(yielded.stacked).values;
    stacked_types_.clear();
    for (const TypedValue& each : yielded.stacked) stacked_types_.push_back(each.type);
    for (const Place& place : uneven_) {
      const Dim extent = extent_at(yielded.stacked, place);
      const Value now = dim_value(builder_, extent);
      builder_.check(equal(dim_value(builder_, counter), 0) | equal(now, carried[trip.carried.size()]),
                     Status::BadShape);
      trip.carried.push_back(now);
      Shape shape = trip.stacked[place.value].shape();
      shape[place.axis] = extent.max();
      trip.stacked[place.value] = pad_to(trip.stacked[place.value], shape);
    }
    return trip;
  }

  Value flag(Value condition) {
    return condition ? condition : builder_.constant(Scalar::from_int(Type::Bool, 1));
  }

  Value padded(const TypedValues& values, int position) const {
    Value x = values[position].value;
    for (const Growth& growth : growths_) {
      for (const auto& [value, axis] : growth.places) {
        if (value != position) continue;
        const Dim kept = min(x.dim(axis), growth.capacity);
        x = pad(slice(x, axis, 0, kept), axis, 0, growth.capacity - kept, scalar_like(x, 0));
      }
    }
    return x;
  }

  /// The carried values at their true extents.
  TypedValues unpack(const Values& carried) {
    auto next = carried.begin() + (conditional_ ? 1 : 0);
    TypedValues values = start_.carried;
    for (TypedValue& each : values) each.value = *next++;
    for (Growth& growth : growths_) {
      growth.current = builder_.bind(*next++, 0, growth.capacity);
      for (const auto& [value, axis] : growth.places)
        values[value].value = slice(values[value].value, axis, 0, growth.current);
    }
    return values;
  }

  /// Makes sure that every axis that changes is in a growth, all of whose axes change alike.
  void find_growths(const TypedValues& next) {
    std::vector<Place> new_places;
    for (int i = 0; i < length(next); ++i) {
      const Value first = start_.carried[i].value;
      if (next[i].value.rank() != first.rank()) {
        fail("a carried value goes from the shape {} to {}, but its rank must not change",
             to_string(first.shape()), to_string(next[i].value.shape()));
      }
      for (int axis = 0; axis < first.rank(); ++axis) {
        const auto has_it = [&](const Growth& each) {
          return std::ranges::count(each.places, Place{i, axis}) > 0;
        };
        if (next[i].value.dim(axis) != first.dim(axis) && std::ranges::none_of(growths_, has_it))
          new_places.push_back({i, axis});
      }
    }
    for (Growth& growth : growths_) {
      growth.next = extent_at(next, growth.places[0]);
      std::erase_if(growth.places, [&](const Place& place) {
        if (extent_at(next, place) == growth.next) return false;
        new_places.push_back(place);
        return true;
      });
    }
    const int old_count = length(growths_);
    for (const Place& place : new_places) {
      Growth growth = new_growth(place, extent_at(next, place));
      const auto alike = std::find_if(growths_.begin() + old_count, growths_.end(), [&](const Growth& each) {
        return each.first == growth.first && each.next == growth.next;
      });
      if (alike == growths_.end()) {
        growths_.push_back(std::move(growth));
        continue;
      }
      alike->places.push_back(place);
      if (growth.given && (!alike->given || growth.capacity < alike->capacity))
        alike->capacity = growth.capacity;
      alike->given = alike->given || growth.given;
    }
    if (!new_places.empty()) throw Revised();
  }

  Growth new_growth(Place place, const Dim& next) const {
    const Dim first = extent_at(start_.carried, place);
    const std::optional<int64_t> bound =
        given_bound(call_, start_.outputs[place.value], place.axis, start_.carried[place.value].value.rank());
    // A capacity of 0 would make the extent a constant, and hide how it grows.
    const int64_t capacity = std::max({first.max(), bound.value_or(next.max()), int64_t{1}});
    if (!bound && capacity > kLargestCapacity) fail_as_unbounded(call_, start_.outputs[place.value], {0});
    return {{place}, first, capacity, bound.has_value(), 0, next};
  }

  /// The greatest extent of each growth over all trips. Unset where it seems to have none.
  std::vector<std::optional<int64_t>> follow_growths() const {
    std::vector<int64_t> greatest;
    for (const Growth& growth : growths_)
      greatest.push_back(growth.given ? growth.capacity : std::max<int64_t>(growth.first.max(), 1));
    const int64_t trips = start_.most_trips.max();
    std::vector<int64_t> previous;
    for (int64_t trip = 0; trip < std::min(trips, kMostFollowedTrips) && greatest != previous; ++trip) {
      previous = greatest;
      greatest = after_trip(previous);
    }
    std::vector<std::optional<int64_t>> result;
    for (size_t k = 0; k < greatest.size(); ++k) {
      if (trips > kMostFollowedTrips && greatest[k] != previous[k]) {
        // What is left of a long loop adds no more in any trip than the most that one can.
        const int64_t step = std::min((growths_[k].next - growths_[k].current).max(), kLargestCapacity);
        greatest[k] += std::max(step, greatest[k] - previous[k]) * (trips - kMostFollowedTrips);
      }
      result.push_back(greatest[k] < kLargestCapacity ? std::optional(greatest[k]) : std::nullopt);
    }
    return result;
  }

  std::vector<int64_t> after_trip(std::vector<int64_t> greatest) const {
    std::map<std::string, Dim> symbols;
    for (size_t k = 0; k < greatest.size(); ++k) {
      const std::string name = growths_[k].current.str();
      symbols[name] = Dim::symbol(name, 0, greatest[k]);
    }
    for (size_t k = 0; k < greatest.size(); ++k) {
      if (growths_[k].given) continue;
      greatest[k] = std::clamp(growths_[k].next.substitute(symbols).max(), greatest[k], kLargestCapacity);
    }
    return greatest;
  }

  /// The body simplifies its extents by the capacities, so a limit in it may show only under larger ones.
  void choose_capacities() {
    if (growths_.empty()) return;
    const std::vector<std::optional<int64_t>> needed = follow_growths();
    const bool last_guess = guesses_ == kMostGuesses;
    bool revised = false;
    for (size_t k = 0; k < needed.size(); ++k) {
      Growth& growth = growths_[k];
      if (growth.given || needed[k] == growth.capacity) continue;
      if (last_guess && needed[k] && *needed[k] < growth.capacity) continue;
      if (last_guess || (!needed[k] && growth.capacity > kLargestCapacity / kGuessFactor))
        fail_as_unbounded(call_, start_.outputs[growth.places[0].value], {0});
      growth.capacity = needed[k].value_or(growth.capacity * kGuessFactor);
      revised = true;
    }
    if (!revised) return;
    ++guesses_;
    throw Revised();
  }

  /// Finds the stacked extents that only the body knows. All trips must agree on them.
  void find_uneven_extents(const TypedValues& stacked) {
    const size_t old_count = uneven_.size();
    for (int i = 0; i < length(stacked); ++i) {
      for (int axis = 0; axis < stacked[i].value.rank(); ++axis) {
        if (builder_.is_local(stacked[i].value.dim(axis)) && std::ranges::count(uneven_, Place{i, axis}) == 0)
          uneven_.push_back({i, axis});
      }
    }
    if (uneven_.size() != old_count) throw Revised();
  }

  const Call& call_;
  ir::Builder& builder_;
  const LoopStart& start_;
  const LoopBody& body_;
  bool conditional_;
  std::vector<Growth> growths_;
  std::vector<Place> uneven_;
  std::vector<ElementType> stacked_types_;
  int guesses_ = 0;
};

}  // namespace

TypedValues run_loop(const Call& call, const LoopStart& start, const LoopBody& body) {
  if (start.most_trips != 1 || start.must_stop || !is_always_true(start.running))
    return LoopBuilder(call, start, body).run();
  LoopTrip only = body(0, start.carried);
  if (only.carried.size() != start.carried.size()) fail("its body has too few outputs");
  for (TypedValue& each : only.stacked) each.value = unsqueeze(each.value, 0);
  return join(only.carried, only.stacked);
}

}  // namespace onnx2cpp::importer
