// The part of the builder that makes branches, loops, calls and run-time extents.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/ir/ops.h"
#include "compiler/ir/scope.h"

namespace onnx2cpp::ir {
namespace {

using Types = std::vector<std::pair<Type, Shape>>;

Types types_of(const Values& values) {
  Types types;
  for (const Value& value : values) types.emplace_back(value.type(), value.shape());
  return types;
}

void require_alike(const Values& first, const Values& second) {
  if (first.size() != second.size()) fail("the branches have {} and {} results", first.size(), second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i].type() != second[i].type() || first[i].rank() != second[i].rank()) {
      fail(
          "the branches give {} {} and {} {}, which differ in type or rank; make the condition a constant "
          "with --const",
          name_of(first[i].type()), to_string(first[i].shape()), name_of(second[i].type()),
          to_string(second[i].shape()));
    }
  }
}

}  // namespace

Builder::Region Builder::open_region(const std::function<Values()>& body) {
  Region region{std::make_unique<Scope>(), {}};
  reopen(region, [&] { region.results = body(); });
  return region;
}

void Builder::reopen(Region& region, const std::function<void()>& body) {
  const std::shared_ptr<const Origin> origin = origin_;
  const auto leave = [&] {
    region.scope = std::move(scopes_.back());
    scopes_.pop_back();
    origin_ = origin;
  };
  scopes_.push_back(std::move(region.scope));
  try {
    body();
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

std::shared_ptr<const Graph> Builder::close(Region& region, Values& operands) {
  std::shared_ptr<const Graph> graph;
  reopen(region, [&] { graph = std::make_shared<const Graph>(finish(region.results)); });
  operands.insert(operands.end(), region.scope->captured.begin(), region.scope->captured.end());
  return graph;
}

Values Builder::results_of(Value owner, const Types& types) {
  Values results;
  for (const auto& [type, shape] : types)
    results.push_back(emit(Result{length(results)}, type, shape, {owner}));
  return results;
}

std::array<Builder::Region, 2> Builder::open_branches(const std::function<Values()>& if_true,
                                                      const std::function<Values()>& if_false) {
  std::array<Region, 2> regions;
  int invalid = -1;
  for (const int side : {0, 1}) {
    try {
      regions[side] = open_region(side == 0 ? if_true : if_false);
    } catch (const ShapeError& error) {
      if (invalid >= 0) throw;
      invalid = side;
      warnings_.push_back(
          fmt::format("the {} branch of an If is invalid for these shapes, and returns a status if taken: {}",
                      side == 0 ? "then" : "else", error.what()));
    }
  }
  if (invalid < 0) return regions;
  const Region& valid = regions[1 - invalid];
  regions[invalid] = open_region([&] {
    emit(Check{Status::BadShape}, Type::Bool, {}, {constant(Scalar{Type::Bool, 0})});
    Values zeros;
    for (auto [type, shape] : types_of(valid.results)) {
      for (Dim& extent : shape) extent = valid.scope->defines(extent) ? extent.max() : extent;
      zeros.push_back(filled({type, 0}, shape));
    }
    return zeros;
  });
  return regions;
}

Values Builder::branch(Value condition, const std::function<Values()>& if_true,
                       const std::function<Values()>& if_false) {
  condition = reshape(cast(condition, Type::Bool), {});
  if (const std::optional<Scalar> known = uniform_value(*condition.node)) {
    return known->bits != 0 ? if_true() : if_false();
  }
  std::array<Region, 2> regions = open_branches(if_true, if_false);
  require_alike(regions[0].results, regions[1].results);

  // Where the branches differ in an extent, each pads its result to a capacity and yields the extent too.
  struct Varying {
    int result, axis;
    int64_t min, max;
  };
  std::vector<Varying> varying;
  Types types = types_of(regions[0].results);
  const int count = length(types);
  for (int i = 0; i < count; ++i) {
    for (int axis = 0; axis < length(types[i].second); ++axis) {
      const Dim a = regions[0].results[i].dim(axis);
      const Dim b = regions[1].results[i].dim(axis);
      if (a == b) continue;
      varying.push_back(
          {i, axis, std::max<int64_t>(std::min(a.min(), b.min()), 0), std::max(a.max(), b.max())});
      types[i].second[axis] = varying.back().max;
      types.emplace_back(Type::Int64, Shape());
    }
  }
  Values operands{condition};
  If choice;
  for (const int side : {0, 1}) {
    Values& results = regions[side].results;
    reopen(regions[side], [&] {
      for (const Varying& extent : varying)
        results.push_back(dim_value(*this, results[extent.result].dim(extent.axis)));
      for (int i = 0; i < count; ++i) results[i] = pad_to(results[i], types[i].second);
    });
    choice.branches[side] = close(regions[side], operands);
  }

  Values results = results_of(emit(choice, Type::Bool, {}, operands), types);
  for (int k = 0; k < length(varying); ++k) {
    const auto& [result, axis, least, most] = varying[k];
    results[result] = slice(results[result], axis, 0, bind(results[count + k], least, most));
  }
  results.resize(count);
  return results;
}

std::vector<Dim> Builder::loop_counters() const {
  std::vector<Dim> counters;
  for (const auto& scope : scopes_) {
    if (scope->counter) counters.push_back(*scope->counter);
  }
  return counters;
}

Values Builder::raw_loop(const Dim& trips, bool conditional, const Values& initial,
                         const std::function<Trip(const Dim& counter, const Values& carried)>& body) {
  const bool runs_once = trips == 1 && !conditional;
  const auto run_trip = [&](const Dim& counter, const Values& carried) {
    Trip trip = body(counter, carried);
    if (trip.carried.size() != initial.size()) fail("a loop's body does not yield each carried value");
    for (size_t i = 0; i < initial.size() && !runs_once; ++i) {
      Value& next = trip.carried[i];
      if (next.type() != initial[i].type()) fail("a loop changes the type of a carried value");
      if (next.rank() != initial[i].rank() ||
          (is_static(next.shape()) && is_static(initial[i].shape()) && next.shape() != initial[i].shape())) {
        fail("a carried value goes from {} to {}, and loops that change shapes are not supported",
             to_string(initial[i].shape()), to_string(next.shape()));
      }
      next = fit(next, initial[i].shape(), "a loop's carried extents");
    }
    for (const Value& stacked : trip.stacked)
      trip.carried.push_back(runs_once ? unsqueeze(stacked, 0) : stacked);
    return trip.carried;
  };
  if (runs_once) return run_trip(0, initial);

  const std::string counter = fmt::format("step_{}", symbol_count_++);
  Region region = open_region([&] {
    scopes_.back()->counter = counter_symbol(counter, trips);
    scopes_.back()->symbols.emplace(counter, *scopes_.back()->counter);
    Values carried;
    for (const Value& first : initial) carried.push_back(parameter(first.type(), first.shape()));
    return run_trip(counter_symbol(counter, trips), carried);
  });
  Types types = types_of(region.results);
  for (int i = length(initial); i < length(types); ++i) {
    Shape& shape = types[i].second;
    if (std::ranges::any_of(shape, [&](const Dim& extent) { return region.scope->defines(extent); })) {
      fail("a loop yields a shape that changes from trip to trip, which is not supported");
    }
    shape.insert(shape.begin(), max(trips, 0));
  }
  Values operands = initial;
  const Loop repeated{close(region, operands), max(trips, 0), counter, length(initial), conditional};
  return results_of(emit(repeated, Type::Bool, {}, operands), types);
}

Values Builder::loop(const Dim& trips, const Values& initial,
                     const std::function<Trip(const Dim& counter, const Values& carried)>& body) {
  return raw_loop(trips, false, initial, body);
}

Values Builder::loop_while(const Dim& most_trips, const Values& initial,
                           const std::function<Trip(const Dim& counter, const Values& carried)>& body) {
  ensure(initial.at(0).type() == Type::Bool && initial[0].rank() == 0,
         "a loop's condition is no Bool scalar");
  Values counted = initial;
  counted.push_back(dim_value(*this, 0));
  Values results = raw_loop(most_trips, true, counted, [&](const Dim& counter, const Values& carried) {
    Trip trip = body(counter, {carried.begin(), carried.end() - 1});
    trip.carried.push_back(dim_value(*this, counter + 1));
    return trip;
  });
  const Value trips = results[initial.size()];
  results.erase(results.begin() + length(initial));
  for (Value& stacked : std::span(results).subspan(initial.size())) {
    stacked = slice(stacked, 0, 0, bind(trips, 0, stacked.dim(0).max()));
  }
  return results;
}

Dim Builder::bind(Value count, int64_t least, int64_t most) {
  count = reshape(cast(count, Type::Int64), {});
  if (const std::optional<std::vector<Dim>> known = known_dims(count)) {
    require_at_most(least, known->front(), "an extent must be within its bounds");
    require_at_most(known->front(), most, "an extent must be within its bounds");
    return clamp(known->front(), least, most);
  }
  if (least == most) {
    check(equal(count, least), Status::BadShape);
    return least;
  }
  const std::tuple key(count.node, least, most);
  for (const auto& scope : scopes_) {
    if (const auto found = scope->bound.find(key); found != scope->bound.end()) return found->second;
  }
  Dim symbol = Dim::symbol(fmt::format("count_{}", symbol_count_++), least, most);
  add(Bind{symbol}, Type::Bool, {}, {count});
  scopes_.back()->bound.emplace(key, symbol);
  return symbol;
}

bool Builder::is_local(const Dim& extent) const { return scopes_.back()->defines(extent); }

Values Builder::call(External external, const Values& operands) {
  const Types types = external.results;
  return results_of(emit(std::move(external), Type::Bool, {}, operands), types);
}

}  // namespace onnx2cpp::ir
