#include "compiler/import/input_shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <locale>
#include <set>

#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/import/spelling.h"

namespace onnx2cpp::importer {
namespace {

using Inputs = std::vector<const InputDef*>;
using NamedExtents = std::map<std::string, Extent>;

bool same(const Extent& a, const Extent& b) {
  return a.min == b.min && a.max == b.max && (a.min == a.max || a.step == b.step);
}

std::string list_names(const std::set<std::string>& names) {
  return names.empty() ? "none" : fmt::format("{:?}", fmt::join(names, ", "));
}

std::string axis_name(const std::string& port, int axis) { return fmt::format("{}_dim{}", port, axis); }

/// `name`, with a number after it if that is what it takes to differ from all of `taken`.
std::string unique_name(const std::string& name, const std::set<std::string>& taken) {
  std::string candidate = name;
  for (int suffix = 2; taken.contains(candidate); ++suffix) candidate = fmt::format("{}_{}", name, suffix);
  return candidate;
}

/// The prefix keeps symbols apart from keywords, and from the names that the compiler makes up.
std::string unique_symbol(const std::string& name, const ir::Signature& signature) {
  std::string symbol = "dim_";
  for (const char letter : name) {
    if (std::isalnum(letter, std::locale::classic())) {
      symbol += letter;
    } else if (symbol.back() != '_') {
      symbol += '_';
    }
  }
  if (symbol.back() == '_') symbol.pop_back();
  std::set<std::string> taken;
  for (const ir::RunTimeDim& dim : signature.dims) taken.insert(dim.symbol());
  return unique_name(symbol, taken);
}

bool suggests_length(std::string name) {
  for (char& letter : name) letter = std::tolower(letter, std::locale::classic());
  const std::array words = {"seq", "len", "time", "frame", "sample"};
  return std::ranges::any_of(words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool is_batch(const std::vector<DeclaredExtent>& shape, int axis) {
  return axis == 0 && shape.size() >= 2 && !shape[0].value && !suggests_length(shape[0].name);
}

void check_extent(const Extent& extent, std::string_view option, const std::string& name) {
  if (extent.min < 0 || extent.max < extent.min || extent.step < 1) {
    fail<UsageError>("{} {}: a range needs 0 <= min <= max, and a step of at least 1", option, quote(name));
  }
}

void check_dim_options(const GraphDef& graph, const ModelOptions& options) {
  std::set<std::string> names;
  for (const InputDef& input : graph.inputs) {
    for (const DeclaredExtent& extent : input.shape.value_or(std::vector<DeclaredExtent>())) {
      if (!extent.name.empty()) names.insert(extent.name);
    }
  }
  for (const auto& [name, extent] : options.dims) {
    if (!names.contains(name)) {
      fail<UsageError>("--dim names {}{}, which no input has. The inputs' named dimensions: {}", quote(name),
                       suggestion(name, names), list_names(names));
    }
    check_extent(extent, "--dim", name);
  }
}

void check_shape_option(const InputDef& input, const std::vector<Extent>& given,
                        const ModelOptions& options) {
  for (const Extent& extent : given) check_extent(extent, "--shape", input.name);
  if (!input.shape) return;
  if (given.size() != input.shape->size()) {
    fail<UsageError>("--shape gives {} {} extents, but it has {}", quote(input.name), given.size(),
                     input.shape->size());
  }
  for (int axis = 0; axis < length(given); ++axis) {
    const auto& [value, name] = (*input.shape)[axis];
    if (value && !same(given[axis], {*value, *value})) {
      fail<UsageError>("--shape changes axis {} of {}, which the model fixes at {}", axis, quote(input.name),
                       *value);
    }
    if (options.dims.contains(name) && !same(given[axis], options.dims.at(name))) {
      fail<UsageError>("--shape for {} and --dim disagree about {}", quote(input.name), quote(name));
    }
  }
}

class ShapeResolver {
 public:
  ShapeResolver(const Inputs& inputs, const ModelOptions& options, ir::Model& model)
      : options_(&options), model_(&model), extents_(options.dims) {
    // Whatever settles a name for one input settles it for all.
    for (const InputDef* input : inputs) learn_from_shape_option(*input);
    for (const InputDef* input : inputs) assume_named_batch(*input);
  }

  Shape resolve(const InputDef& input) {
    const auto given = options_->shapes.find(input.name);
    const bool has_option = given != options_->shapes.end();
    if (!has_option && !input.shape) {
      missing(fmt::format("the shape of input {}", quote(input.name)), "--shape", input.name + "=NxNx...");
      return {};
    }
    const auto declared = input.shape ? *input.shape : std::vector<DeclaredExtent>(given->second.size());
    with_place("input " + quote(input.name), [&] { kRank.check(length(declared)); });
    Shape shape;
    for (int axis = 0; axis < length(declared); ++axis) {
      const std::optional<Extent> extent =
          has_option ? given->second[axis] : extent_of(input, declared, axis);
      shape.push_back(extent ? to_dim(*extent, declared[axis].name, axis_name(input.name, axis)) : Dim(-1));
    }
    report_unbound(input, declared, shape);
    with_place("input " + quote(input.name), [&] { check_shape(shape); });
    return shape;
  }

  void fail_if_unbound() const {
    if (unbound_.empty()) return;
    fail<UsageError>(
        "{}",
        fmt::format("the model leaves open {}. Add {}, where each N is a size, or a range such as 1..256 "
                    "that is chosen from at run time",
                    fmt::join(unbound_, ", and "), fmt::join(remedies_, " ")));
  }

 private:
  void learn_from_shape_option(const InputDef& input) {
    const auto given = options_->shapes.find(input.name);
    if (given == options_->shapes.end() || !input.shape) return;
    for (int axis = 0; axis < length(*input.shape); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (!name.empty()) extents_.emplace(name, given->second[axis]);
    }
  }

  void assume_named_batch(const InputDef& input) {
    if (!input.shape || !is_batch(*input.shape, 0)) return;
    const std::string& name = input.shape->front().name;
    if (name.empty() || !extents_.emplace(name, Extent()).second) return;
    model_->notes.push_back(fmt::format("the batch dimension {} is taken to be 1; change it with --dim {}",
                                        quote(name), shell_word(name + "=N")));
  }

  std::optional<Extent> extent_of(const InputDef& input, const std::vector<DeclaredExtent>& shape, int axis) {
    const auto& [value, name] = shape[axis];
    if (value) return Extent{*value, *value};
    if (extents_.contains(name)) return extents_.at(name);
    if (!is_batch(shape, axis)) return std::nullopt;
    model_->notes.push_back(fmt::format(
        "the batch dimension of input {} is taken to be 1; change it with --shape", quote(input.name)));
    return Extent();
  }

  /// Axes share a symbol if they have one name and one range.
  Dim to_dim(const Extent& extent, const std::string& declared_name, const std::string& own_name) {
    if (extent.max - extent.min < extent.step) return extent.min;
    const bool shared = extents_.contains(declared_name) && same(extents_.at(declared_name), extent);
    if (shared && symbols_.contains(declared_name)) return symbols_.at(declared_name);
    ir::Signature& signature = model_->signature;
    const std::string name = unique_dim_name(shared ? declared_name : own_name, signature);
    const int64_t offset = extent.min % extent.step;
    const Dim steps = Dim::symbol(unique_symbol(extent.step == 1 ? name : name + "_steps", signature),
                                  extent.min / extent.step, (extent.max - offset) / extent.step);
    const Dim value = steps * extent.step + offset;
    signature.dims.push_back({name, value, true});
    if (shared) symbols_[declared_name] = value;
    return value;
  }

  /// An axis with no extent is -1 in `shape`.
  void report_unbound(const InputDef& input, const std::vector<DeclaredExtent>& declared,
                      const Shape& shape) {
    std::vector<std::string> pattern;
    std::vector<int> open;
    for (int axis = 0; axis < length(shape); ++axis) {
      pattern.push_back(shape[axis].is_constant() && shape[axis] != -1 ? shape[axis].str() : "N");
      if (shape[axis] == -1) open.push_back(axis);
    }
    if (std::ranges::any_of(open, [&](int axis) { return declared[axis].name.empty(); })) {
      missing(fmt::format("{} {} of input {}", open.size() == 1 ? "axis" : "axes", fmt::join(open, ", "),
                          quote(input.name)),
              "--shape", fmt::format("{}={}", input.name, fmt::join(pattern, "x")));
      return;
    }
    for (const int axis : open) {
      const std::string& name = declared[axis].name;
      missing(fmt::format("the dimension {} of input {}", quote(name), quote(input.name)), "--dim",
              name + "=N");
    }
  }

  void missing(const std::string& what, std::string_view option, const std::string& argument) {
    const std::string remedy = fmt::format("{} {}", option, shell_word(argument));
    if (std::ranges::find(remedies_, remedy) != remedies_.end()) return;
    unbound_.push_back(what);
    remedies_.push_back(remedy);
  }

  const ModelOptions* options_;
  ir::Model* model_;
  NamedExtents extents_;
  std::map<std::string, Dim> symbols_;
  std::vector<std::string> unbound_;
  std::vector<std::string> remedies_;
};

}  // namespace

std::string unique_dim_name(const std::string& name, const ir::Signature& signature) {
  std::set<std::string> taken;
  for (const ir::RunTimeDim& dim : signature.dims) taken.insert(dim.name);
  return unique_name(name, taken);
}

ElementType type_of(const InputDef& input) {
  if (!input.type)
    fail("input {} has the type {}, which is not supported", quote(input.name), input.type_name);
  return *input.type;
}

const InputDef& find_input(const GraphDef& graph, const std::string& name, std::string_view option) {
  std::set<std::string> names;
  for (const InputDef& input : graph.inputs) {
    if (input.name == name) return input;
    if (!graph.initializers.contains(input.name)) names.insert(input.name);
  }
  fail<UsageError>("{} names {}{}, which is not an input. The model's inputs: {}", option, quote(name),
                   suggestion(name, names), list_names(names));
}

void declare_inputs(const GraphDef& graph, const ModelOptions& options, ir::Model& model) {
  check_dim_options(graph, options);
  for (const auto& [name, extents] : options.shapes) {
    check_shape_option(find_input(graph, name, "--shape"), extents, options);
  }
  Inputs inputs;
  std::set<std::string> names;
  for (const InputDef& input : graph.inputs) {
    if (graph.initializers.contains(input.name) || options.constants.contains(input.name)) continue;
    if (!names.insert(input.name).second)
      fail("two inputs are named {}, so the model is invalid", quote(input.name));
    inputs.push_back(&input);
  }
  ShapeResolver resolver(inputs, options, model);
  for (const InputDef* input : inputs) {
    model.signature.inputs.push_back({input->name, type_of(*input), resolver.resolve(*input)});
  }
  resolver.fail_if_unbound();
}

void declare_derived_dims(const ir::Port& output, ir::Signature& signature) {
  for (int axis = 0; axis < length(output.shape); ++axis) {
    const Dim& extent = output.shape[axis];
    if (extent.is_constant() || std::ranges::count(signature.dims, extent, &ir::RunTimeDim::value) > 0)
      continue;
    signature.dims.push_back({unique_dim_name(axis_name(output.name, axis), signature), extent});
  }
}

}  // namespace onnx2cpp::importer
