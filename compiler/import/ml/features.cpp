// The operators of ai.onnx.ml that prepare features, and encode and decode categories.
#include <algorithm>
#include <cmath>

#include "compiler/import/ml/scores.h"
#include "compiler/import/ops/lookup.h"
#include "compiler/import/ops/ordering.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

Value scaler(const Call& call) {
  const Value x = is_float(call.input(0).type()) ? call.input(0) : cast(call.input(0), Type::Float32);
  const auto per_feature = [&](std::string_view name) {
    return cast(real_attribute(call, name, {length(call.reals(name))}), x.type());
  };
  const Value centred = call.reals("offset").empty() ? x : x - per_feature("offset");
  return cast(call.reals("scale").empty() ? centred : centred * per_feature("scale"), Type::Float32);
}

Value normalizer(const Call& call) {
  const Value x = cast(call.input(0), Type::Float32);
  const std::string_view kind = call.choice("norm", {"MAX", "L1", "L2"});
  Value norm = reduce(Op::Max, x, {-1}, true);
  if (kind != "MAX") norm = kind == "L1" ? sum(abs(x), {-1}, true) : sqrt(sum(x * x, {-1}, true));
  return x / select(equal(norm, 0), 1, norm);
}

Value binarizer(const Call& call) {
  const Value x = call.input(0);
  return cast((is_float(x.type()) ? x : cast(x, Type::Float64)) > call.real("threshold"), x.type());
}

Value imputer(const Call& call) {
  const Value x = call.input(0);
  if (!is_float(x.type())) {
    const Value fill = integer_vector(*call.builder, call.integers("imputed_value_int64s"), x.type());
    return select(equal(x, call.integer("replaced_value_int64")), fill, x);
  }
  const Value fill =
      real_attribute(call, "imputed_value_floats", {length(call.reals("imputed_value_floats"))});
  const double replaced = call.real("replaced_value_float");
  return select(std::isnan(replaced) ? is_nan(x) : equal(x, replaced), cast(fill, x.type()), x);
}

bool has_strings(const Call& call) { return call.typed_input(0).type == ElementType::String; }

Value one_hot_encoder(const Call& call) {
  const std::vector<std::string> texts = call.texts("cats_strings");
  const std::vector<int64_t> numbers = call.integers("cats_int64s");
  const int64_t count = has_strings(call) ? length(texts) : length(numbers);
  if (count == 0) fail("it has no categories of its input's type");
  const Value found =
      has_strings(call) ? find_strings(call.input(0), texts) : find_integers(call.input(0), numbers);
  if (!call.flag("zeros")) check_range(found, 0, count - 1);
  return cast(equal(unsqueeze(found, -1), iota(*call.builder, count, found.type())), Type::Float32);
}

/// A vector from an attribute that is a tensor, a list or a single value.
TypedValue attribute_vector(const Call& call, const std::string& name) {
  const Attribute& attribute = call.attribute(name);
  if (attribute.tensor) {
    TypedValue tensor = call.tensor(name);
    const Shape shape = onnx_shape(tensor);
    tensor.value =
        reshape(tensor.value, join({element_count(shape)}, extents_of(tensor.value, length(shape))));
    return tensor;
  }
  if (name.find("string") != std::string::npos) return string_constant(*call.builder, attribute.texts);
  if (name.find("float") != std::string::npos)
    return {real_attribute(call, name, {length(call.reals(name))})};
  return {integer_vector(*call.builder, call.integers(name)), ElementType::Int64};
}

/// The position of each element of `x` among `keys`, or their number if it is not there. Of equal keys the
/// last counts.
Value find_keys(const TypedValue& x, const TypedValue& keys) {
  if ((x.type == ElementType::String) != (keys.type == ElementType::String) ||
      is_float(x.value.type()) != is_float(keys.value.type()))
    fail("its keys are {}, but its input is {}", name_of(keys.type), name_of(x.type));
  const Value backwards = flip(keys.value, 0);
  const Value last = dim_value(*x.value.builder, backwards.dim(0) - 1, Type::Int32);
  if (x.type == ElementType::String) {
    const ir::Array bytes = known_array(backwards).value();
    return last -
           find_strings(x.value,
                        texts_of({x.type, bytes.shape(), {bytes.bytes().begin(), bytes.bytes().end()}}));
  }
  const Type type = is_float(x.value.type()) ? x.value.type() : Type::Int64;
  return last - find_integers(sort_keys(cast(x.value, type)),
                              known_array(sort_keys(cast(backwards, type))).value().to_ints());
}

TypedValue translate(const Call& call, const TypedValue& keys, const TypedValue& values) {
  call.builder->require_equal(keys.value.dim(0), values.value.dim(0), "the number of keys and values");
  const bool strings = values.type == ElementType::String;
  std::string fallback = is_float(values.value.type()) ? "default_float" : "default_int64";
  if (strings) fallback = "default_string";
  if (call.has("default_tensor")) fallback = "default_tensor";
  const TypedValue otherwise = attribute_vector(call, fallback);
  if (strings != (otherwise.type == ElementType::String)) fail("its default is not of its values' type");
  const Values parts = {values.value, cast(otherwise.value, values.value.type())};
  const Value table = concat(strings ? equally_wide(parts) : parts, 0);
  return {take(table, find_keys(call.typed_input(0), keys), 0), values.type};
}

/// From strings to numbers or back, as the input's type decides.
TypedValue translate_either_way(const Call& call, const TypedValue& strings, const TypedValue& numbers) {
  return has_strings(call) ? translate(call, strings, numbers) : translate(call, numbers, strings);
}

TypedValue category_mapper(const Call& call) {
  return translate_either_way(call, attribute_vector(call, "cats_strings"),
                              attribute_vector(call, "cats_int64s"));
}

TypedValue label_encoder(const Call& call) {
  if (call.has("classes_strings")) {
    const TypedValue classes = attribute_vector(call, "classes_strings");
    return translate_either_way(call, classes,
                                {call.builder->index(classes.value.dim(0)), ElementType::Int64});
  }
  const auto listed = [&](const std::string& role) {
    for (const char* form : {"_tensor", "_strings", "_int64s", "_floats"}) {
      if (call.has(role + form)) return attribute_vector(call, role + form);
    }
    fail("it has no {}", role);
  };
  return translate(call, listed("keys"), listed("values"));
}

Value array_feature_extractor(const Call& call) {
  const Value x = call.input(0).rank() == 1 ? unsqueeze(call.input(0), 0) : call.input(0);
  const Value indices = reshape(call.input(1), {element_count(call.input(1).shape())});
  check_range(indices, 0, x.dim(-1) - 1);
  return take(x, indices, -1);
}

Value feature_vectorizer(const Call& call) {
  const std::vector<int64_t> widths = call.integers("inputdimensions");
  require_count(widths.size(), call.input_count(), "inputdimensions");
  Values parts;
  for (Value x : call.inputs()) {
    if (x.rank() == 1) x = unsqueeze(x, 0);
    x = reshape(cast(x, Type::Float32), {x.dim(0), element_count(extents_of(x, 1))});
    const Dim width = widths[parts.size()];
    parts.push_back(pad_to(slice(x, 1, 0, min(x.dim(1), width)), {x.dim(0), width}));
  }
  return concat(parts, 1);
}

Value zip_map(const Call& call) {
  const Value rows = feature_rows(call);
  call.builder->require_equal(rows.dim(1), class_labels(call).value.dim(0), "the number of labels");
  return rows;
}

}  // namespace

Operators feature_operators() {
  return {
      {"ArrayFeatureExtractor", array_feature_extractor, "", kMlDomain},
      {"Binarizer", binarizer, "", kMlDomain},
      {"CategoryMapper", category_mapper, "", kMlDomain, Takes::NumbersAndStrings},
      {"FeatureVectorizer", feature_vectorizer, "", kMlDomain},
      {"Imputer", imputer, "", kMlDomain},
      {"LabelEncoder", label_encoder, "", kMlDomain, Takes::NumbersAndStrings},
      {"Normalizer", normalizer, "", kMlDomain},
      {"OneHotEncoder", one_hot_encoder, "", kMlDomain, Takes::NumbersAndStrings},
      {"Scaler", scaler, "", kMlDomain},
      {"ZipMap", zip_map, "gives its tensor of values, with the labels in the header", kMlDomain},
  };
}

}  // namespace onnx2cpp::importer
