#include "compiler/base/dim.h"

#include <catch2/catch_test_macros.hpp>
#include <random>

#include "compiler/base/check.h"

namespace onnx2cpp {
namespace {

TEST_CASE("extents simplify to one form") {
  const Dim h = Dim::symbol("h", 1, 20);
  const Dim w = Dim::symbol("w", 1, 20);
  CHECK((h + 1) * (w - 1) == h * w + w - h - 1);
  CHECK(floor_div(32 * h - 1, 2) + 1 == 16 * h);
  CHECK(floor_div(floor_div(h, 2), 3) == floor_div(h, 6));
  CHECK(exact_div(h * w * 6 + w * 3, w * 3) == 2 * h + 1);
  CHECK(!exact_div(h + 1, h));
  CHECK(min(h, 20) == h);
  CHECK(always_at_most(2 * floor_div(h, 2), h));
  CHECK(!always_at_most(h, w));
  CHECK_THROWS_AS(Dim(int64_t{1} << 62) * 4, ModelError);
}

TEST_CASE("random expressions keep their values and their bounds") {
  std::mt19937 random(1);
  const auto draw = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  for (int round = 0; round < 3000; ++round) {
    const int64_t a = draw(13) - 3;
    const int64_t b = draw(40) + 1;
    std::vector<std::pair<Dim, int64_t>> pool{
        {Dim::symbol("a", -3, 9), a}, {Dim::symbol("b", 1, 40), b}, {5, 5}};
    for (int step = 0; step < 6; ++step) {
      const auto [x, x_value] = pool[draw(length(pool))];
      const auto [y, y_value] = pool[draw(length(pool))];
      const int64_t k = draw(6) + 1;
      switch (draw(6)) {
        case 0: pool.emplace_back(x + y * k, x_value + y_value * k); break;
        case 1: pool.emplace_back(x - y, x_value - y_value); break;
        case 2: pool.emplace_back(x * pool[0].first, x_value * a); break;
        case 3: pool.emplace_back(floor_div(x, k), (x_value - (x_value % k + k) % k) / k); break;
        case 4: pool.emplace_back(min(x, y), std::min(x_value, y_value)); break;
        default: pool.emplace_back(max(x, y), std::max(x_value, y_value)); break;
      }
    }
    const auto& [dim, value] = pool.back();
    INFO(dim.str());
    REQUIRE(dim.substitute({{"a", a}, {"b", b}}) == value);
    REQUIRE((dim.min() <= value && value <= dim.max()));
  }
}

}  // namespace
}  // namespace onnx2cpp
