#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/schedule.h"

namespace onnx2cpp::passes {

/// The output axis whose positions write whole rows of the result, one or several each, or -1.
int row_axis_of(const ir::Stage& stage);

/// Row r of a stage reads the rows `stride * r + first` to `stride * r + last` of a buffer.
struct RowsRead {
  int buffer = 0;
  int64_t stride = 1, first = 0, last = 0;
};
std::optional<RowsRead> rows_read(const ir::Stage& stage, int axis, const ir::Location& location);

/// Lets the buffer keep only so many rows, unless it has no more.
void make_ring(ir::Buffer& buffer, int64_t rows);

/// Consecutive stages that can advance together, a few rows at a time. In each trip, every stage
/// computes just the rows that the later ones are about to need, so no row is computed twice.
class RowChain {
 public:
  /// `uses` counts, for each buffer, the stages and conditions of the whole schedule that touch it.
  RowChain(const std::vector<ir::Buffer>& buffers, const std::vector<int>& uses)
      : buffers_(buffers), uses_(uses) {}

  /// Appends the stage if it can join. It must outlive the chain.
  bool append(const ir::Stage& stage);
  int size() const { return length(links_); }

  /// When stage i has run in trip t, it has computed the rows below `rows * (t + 1) + lead`.
  struct Pace {
    int64_t rows = 0;
    int64_t lead = 0;
    int64_t unit = 0;  ///< Its rows for one of the slowest stage's.
    /// The rows beyond the ends of a band that later stages need for theirs.
    int64_t before = 0, after = 0;
  };
  struct Plan {
    std::vector<Pace> paces;
    std::map<int, int64_t> live_rows;     ///< For each buffer that only the chain uses.
    std::map<int, int64_t> passing_rows;  ///< Likewise for those that it reads, and that others do too.
    std::vector<int> fleeting;  ///< The buffers whose rows are read only in the trip that writes them.
    Dim trips;
    /// Each trip is cut into this many, among which each stage spreads its rows evenly.
    int64_t parts = 1;

    /// The end of the rows that stage i has computed after so many parts.
    Dim end_after(int i, const Dim& count) const {
      return floor_div(count * paces[i].rows, parts) + paces[i].lead;
    }
  };
  /// The slowest stage computes `rows` rows in each trip. If `is_fine`, the quickest one does in each part of
  /// a trip, which keeps the fewest rows live, and leaves the others idle in some parts.
  Plan plan(int64_t rows, bool is_fine) const;

  /// The loop that runs the stages. Buffers that need fewer rows than they have become rings.
  ir::LoopStep to_loop(const Plan& plan, const std::string& counter, std::vector<ir::Buffer>& buffers) const;
  /// The same for several tasks, each with its own band of rows and its own rings. Nothing if they would
  /// compute too many rows twice.
  std::optional<ir::LoopStep> to_tasks(const Plan& plan, int tasks, const std::string& counter,
                                       std::vector<ir::Buffer>& buffers) const;

  /// Where the stage at `position` is in the loop's body. Tasks add copies between the stages.
  int position_in_loop(int position, const Plan& plan, bool has_tasks) const;

 private:
  struct Link {
    const ir::Stage* stage = nullptr;
    int axis = 0;
    int64_t height = 1;           ///< The rows of its buffer that one of its own fills.
    int64_t scale = 1;            ///< How much of the picture one of its rows stands for.
    std::vector<RowsRead> reads;  ///< Of buffers that earlier links write.
  };

  const Link* writer_of(int buffer) const;
  bool is_private(int buffer) const;
  void count_live_rows(Plan& plan) const;

  const std::vector<ir::Buffer>& buffers_;
  const std::vector<int>& uses_;
  std::vector<Link> links_;
  std::map<int, int> chain_uses_;
};

}  // namespace onnx2cpp::passes
