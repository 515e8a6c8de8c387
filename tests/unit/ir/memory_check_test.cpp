#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "compiler/ir/schedule.h"

namespace onnx2cpp::ir {
namespace {

using Catch::Matchers::ContainsSubstring;

/// The input, the output, and three buffers of 64 bytes in the workspace.
enum : uint8_t { In, Out, A, B, C };

Step copy(int from, int to) {
  return {Stage{.formula = {{.kind = Expression::Kind::Load, .location = {from}}}, .output = {to}}};
}

Step loop(Steps body, bool tiles_rows = false, std::optional<int> tasks = {}) {
  return {LoopStep{"i", 4, std::move(body), {}, tiles_rows, tasks}};
}

/// C starts where A does.
Schedule plan(Steps steps) {
  return {{{.kind = Buffer::Kind::Input, .size = 16},
           {.kind = Buffer::Kind::Output, .size = 16},
           {.size = 16, .offset = 0},
           {.size = 16, .offset = 64},
           {.size = 16, .offset = 0}},
          std::move(steps),
          128};
}

Steps chain() { return {copy(In, A), copy(A, B), copy(B, C), copy(C, Out)}; }

void check_refused(const Schedule& schedule, const std::string& reason = "overwrites b2") {
  CHECK_THROWS_WITH(verify(schedule), ContainsSubstring(reason));
}

TEST_CASE("memory may be used again, but not while it is needed") {
  CHECK_NOTHROW(verify(plan(chain())));
  check_refused(plan({copy(In, A), copy(A, C)}));
  check_refused(plan({copy(In, A), copy(In, C), copy(A, Out)}));
  check_refused(plan({copy(In, A), copy(In, C), copy(In, A), copy(A, Out)}));
  check_refused(plan({copy(In, A), {IfStep{Dim(1), {Steps(), Steps{copy(In, C)}}}}, copy(A, Out)}));
}

TEST_CASE("what crosses the edge of a loop is needed on every trip") {
  CHECK_NOTHROW(verify(plan({loop({loop(chain())})})));
  check_refused(plan({copy(In, A), loop({copy(A, B), copy(B, C), copy(C, Out)})}));
  check_refused(plan({loop({copy(In, C), copy(C, B), copy(B, A)}), copy(A, Out)}));
  check_refused(plan({loop({copy(In, A), loop({copy(A, B), copy(B, C), copy(C, Out)})})}));
  check_refused(plan({copy(In, A), {LoopStep{"i", 4, {copy(In, C)}, Location{A}}}}));
}

TEST_CASE("rings outlive a trip, and tasks share nothing") {
  Schedule schedule = plan({loop(chain(), true)});
  check_refused(schedule);
  schedule.buffers[A].lasts_one_trip = schedule.buffers[C].lasts_one_trip = true;
  CHECK_NOTHROW(verify(schedule));
  schedule.steps = {loop(chain(), true, 2)};
  check_refused(schedule);
}

TEST_CASE("a buffer takes all of its size") {
  const auto changed = [](const auto& change) {
    Schedule schedule = plan(chain());
    change(schedule.buffers);
    return schedule;
  };
  check_refused(changed([](auto& buffers) { buffers[A].size = Dim::symbol("n", 1, 17); }));
  check_refused(changed([](auto& buffers) { buffers[A].copies = 2; }));
  check_refused(changed([](auto& buffers) { buffers[B].slack_bytes = 1; }), "leaves its memory");
  check_refused(changed([](auto& buffers) { buffers[A].offset = 4; }), "misaligned");
}

TEST_CASE("states do not overlap") {
  Schedule schedule = plan(chain());
  schedule.state_bytes = 128;
  schedule.buffers[A].kind = schedule.buffers[B].kind = Buffer::Kind::State;
  CHECK_NOTHROW(verify(schedule));
  schedule.buffers[C].kind = Buffer::Kind::State;
  check_refused(schedule, "two states overlap");
}

}  // namespace
}  // namespace onnx2cpp::ir
