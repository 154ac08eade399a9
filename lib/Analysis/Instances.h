// Whether several instances of the same ops can run as one, on wider blocks.
//
// The instances are a loop's iterations, or neighbouring programs. They differ in a few scalars,
// each of which grows by a fixed step from one to the next. A block is *widened* along an axis by
// putting the instances' blocks side by side there. With two iterations:
//
//     a = load_tile(p + k, [128, 32])        a = load_tile(p + k, [128, 64])
//     acc = dot(a, b, acc)                   acc = dot(a, b, acc)
//
// The analysis goes backwards from the ops that must become wider, until it comes to tiles that lie
// side by side in memory, to index arithmetic, or to blocks that all instances share.

#ifndef BLOCKDSL_ANALYSIS_INSTANCES_H
#define BLOCKDSL_ANALYSIS_INSTANCES_H

#include "lib/Analysis/Agreement.h"

namespace mlir::block {

/// For each operand of an op, the axis that runs along this one of its result, or of its data if it
/// is an access. -1 if there is none. Nothing if the op cannot be widened there.
std::optional<SmallVector<int>> operandAxes(Operation *op, int axis);

class Instances {
public:
  /// Each scalar that differs, with its step. A null step is 1.
  using Steps = llvm::MapVector<Value, Value>;

  /// The iterations of a loop that only adds up products. Those become wider along K.
  static std::optional<Instances> ofIterations(scf::ForOp loop);
  /// The programs of a row of the grid, if they share an operand of each product, or would under an
  /// agreement.
  static std::optional<Instances> ofPrograms(func::FuncOp kernel);

  bool varies(Value value) const { return varying.contains(value); }
  bool isWidened(Value block) const { return axes.contains(block); }
  int axisOf(Value widened) const { return axes.at(widened); }

  Steps steps;
  /// The products or the stores that become wider, each with its axis.
  llvm::MapVector<Operation *, int> sinks;
  /// Empty if nothing needs a test.
  Agreement agreement;

private:
  Instances(Steps steps, Operation *scope, Agreement agreement = {});
  static std::optional<Instances> ofPrograms(func::FuncOp kernel, Value place, Agreement agreement);
  bool canRepeatEnds(const UnevenLoop &uneven) const;

  bool canWiden(Value block, int axis);
  bool canWidenOp(Operation *op, int axis);
  /// Whether each instance can have its own copy of a scalar or a vector.
  bool canRepeat(Value value) const;
  bool liesSideBySide(const Access &tile, int axis) const;
  bool fillsInOrder(Value limit, int64_t extent) const;
  std::optional<Polynomial> stepOf(Value scalar) const;

  DenseSet<Value> varying;
  mutable DenseSet<Value> repeatable;
  /// The one axis along which each block is widened.
  DenseMap<Value, int> axes;
};

/// All the loops that hold products, or none if any cannot merge its iterations.
std::vector<std::pair<scf::ForOp, Instances>> mergeableLoops(func::FuncOp kernel);

/// Its number of elements, which merging multiplies.
int64_t largestBlockOf(func::FuncOp kernel);

/// A product's operands' axes along K.
std::array<int, 2> contractedAxes(linalg::ContractOp op);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_INSTANCES_H
