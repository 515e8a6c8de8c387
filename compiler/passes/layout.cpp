#include "compiler/passes/layout.h"

#include <algorithm>
#include <ranges>

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// A depthwise convolution with fewer channels than this does better with vectors along its rows.
constexpr int64_t kFewestChannelsLast = 4;

struct Preference {
  AxisOrder order;
  int64_t weight = 0;  ///< About how many elements would have to be transposed to go against it.
};

/// The order of the first `rank` axes of a space in which an operand has the given strides. An axis
/// with no stride stays next to the one before it.
AxisOrder order_by_strides(const Affine& address, int rank) {
  std::vector<int64_t> strides;
  for (int i = 0; i < rank; ++i) {
    const int64_t inherited = i == 0 ? std::numeric_limits<int64_t>::max() : strides.back();
    strides.push_back(address.uses(i) ? std::abs(address.stride(i).max()) : inherited);
  }
  AxisOrder order = natural_order(rank);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return strides[i]; });
  return order;
}

class Layouts {
 public:
  void add(const Node& node) { preferences_.push_back(prefer(node)); }
  const AxisOrder& order(const Node& node) const { return preferences_[node.id].order; }

 private:
  Preference prefer(const Node& node) const {
    const int64_t size = element_count(node.shape).max();
    const auto follow = [&](const Affine& address) {
      return Preference{order_by_strides(address, node.rank()),
                        std::min(size, preferences_[node.operands[0]->id].weight)};
    };
    return std::visit(
        Overloaded{
            [&](const View& p) { return follow(address_of(*node.operands[0]).through(p.map)); },
            [&](const Reduce& p) { return follow(address_of(*node.operands[0]).through(p.map)); },
            [&](const Gather& p) {
              return Preference{follow(gather_address(node, p)).order,
                                viewed(*node.operands[0]).is<Constant>() ? 0 : size};
            },
            [&](const Merge& p) { return follow(merged_address(*node.operands[0], p)); },
            [&](const Map&) { return strongest(node); },
            [&](const Prefix&) { return strongest(node); },
            [&](const Scatter&) { return Preference{order(*node.operands[0]), size}; },
            [&](const Concat&) { return strongest(node); },
            // It counts double so that a residual from an input does not decide an epilogue's layout.
            [&](const Contract& p) { return Preference{contraction_order(node, p), 2 * size}; },
            [&](const Transform& p) {
              AxisOrder order = natural_order(node.rank());
              std::ranges::stable_partition(order,
                                            [&](int i) { return !p.target[i].uses(length(p.blocks) - 1); });
              return Preference{order, 2 * size};
            },
            [&](const auto&) {
              return Preference{natural_order(node.rank()), node.is<Parameter, Result>() ? size : 0};
            },
        },
        node.primitive);
  }

  Affine address_of(const Node& node) const { return dense_address(node.shape, order(node)); }

  Preference strongest(const Node& node) const {
    const auto weight = [&](const Node* operand) { return preferences_[operand->id].weight; };
    const Preference& best = preferences_[std::ranges::max(node.operands, {}, weight)->id];
    return best.weight > 0 ? best : Preference{natural_order(node.rank())};
  }

  /// Gives each joined axis the stride of its innermost part.
  Affine merged_address(const Node& source, const Merge& merge) const {
    const Affine parts = address_of(source);
    Affine address;
    int part = 0;
    for (int i = 0; i < length(merge.group_sizes); ++i) {
      for (const int end = part + merge.group_sizes[i]; part < end; ++part) {
        if (parts.uses(part) && (!address.uses(i) || parts.stride(part).max() < address.stride(i).max())) {
          address = address.with_stride(i, parts.stride(part));
        }
      }
    }
    return address;
  }

  /// Gives the axes along which an index varies the stride of the axis that it indexes.
  Affine gather_address(const Node& node, const Gather& gather) const {
    const Affine data = address_of(*node.operands[0]);
    Affine address = data.through(gather.map);
    for (int k = 0; k < length(gather.axes); ++k) {
      const auto* view = node.operands[k + 1]->as<View>();
      for (int i = 0; i < node.rank(); ++i) {
        if (!address.uses(i) && (view == nullptr || uses_axis(view->map, i))) {
          address = address.with_stride(i, data.stride(gather.axes[k]));
        }
      }
    }
    return address;
  }

  /// Axes that only the data uses, then those that it shares with the weights, then the weights' own.
  AxisOrder contraction_order(const Node& node, const Contract& contract) const {
    const int weights = is_known(*node.operands[0]) && !is_known(*node.operands[1]) ? 0 : 1;
    const IndexMap& data_map = contract.maps[1 - weights];
    const auto slides = [&](const Affine& coordinate) {
      return coordinate.rank() > node.rank() && coordinate != axis(coordinate.rank() - 1);
    };
    AxisOrder order = natural_order(node.rank());
    if (!is_known(*node.operands[weights]) && std::ranges::none_of(data_map, slides)) return order;

    int64_t channels = 1;
    for (const int i : order) channels *= uses_axis(contract.maps[weights], i) ? node.shape[i].max() : 1;
    const auto place = [&](int i) {
      if (!uses_axis(contract.maps[weights], i)) return std::pair<int, int64_t>(0, 0);
      return uses_axis(data_map, i) ? std::pair<int, int64_t>(1, 0) : std::pair(2, node.shape[i].max());
    };
    std::ranges::stable_sort(order, {}, place);
    // A depthwise convolution with a few results for each of many channels has its vectors along those.
    if (const int rank = node.rank();
        rank >= 2 && place(order[rank - 2]).first == 1 && place(order.back()).first == 2 &&
        node.shape[order.back()].max() <= kFewestChannelsLast &&
        node.shape[order[rank - 2]].max() >= 4 * kFewestChannelsLast && is_known(*node.operands[weights])) {
      std::swap(order[rank - 2], order.back());
    }
    if (channels < kFewestChannelsLast && !order.empty() && place(order.back()).first < 2) {
      return order_by_strides(address_of(*node.operands[1 - weights]).through(data_map), node.rank());
    }
    return order;
  }

  std::vector<Preference> preferences_;
};

}  // namespace

std::vector<AxisOrder> choose_layouts(const Graph& graph) {
  Layouts layouts;
  std::vector<AxisOrder> orders;
  for (const auto& node : graph.nodes) {
    layouts.add(*node);
    orders.push_back(layouts.order(*node));
  }
  return orders;
}

int innermost_axis(const Shape& shape, const AxisOrder& order) {
  for (const int axis : order | std::views::reverse) {
    if (shape[axis] != 1) return axis;
  }
  return -1;
}

}  // namespace onnx2cpp::passes
