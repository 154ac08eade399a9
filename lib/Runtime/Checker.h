// Checked launches: bounds, colliding lanes, races between programs, overflowed offsets, and views.

#ifndef BLOCKDSL_RUNTIME_CHECKER_H
#define BLOCKDSL_RUNTIME_CHECKER_H

#include "lib/Runtime/Launch.h"
#include "lib/Runtime/View.h"

#pragma GCC visibility push(default)
namespace blockdsl {

/// Added to an address in place of an offset that overflowed. No real address is that large.
constexpr int64_t kOverflowMark = int64_t(1) << 58;

/// What compiled code says of an access, as a sum. A foreign address may be made from an integer.
/// The checker performs a delegated access too, since it knows which elements are neighbours.
enum AccessFlag {
  kWrites = 1,
  kAtomic = 2,
  kAcquires = 4,
  kReleases = 8,
  kForeign = 16,
  kDelegated = 32
};

/// The memory behind a kernel argument.
struct Storage {
  int64_t argument;
  uint64_t begin, end;
  /// Whether the kernel may write any of it, through any argument. If not, it has no races.
  bool isWritten;
};

/// The elements of each argument, by its number. They may be only part of its storage.
using Views = std::vector<std::pair<int64_t, View>>;

struct Fault {
  /// "view", "bounds", "overflow", "collision", "race", or "assertion" for any other reason to
  /// stop.
  std::string kind, message;
  /// The access's number among the module's `block.sites`, and its element's row-major position.
  int64_t site, element;
  Grid program;
  /// -1 if the address derives from no known argument.
  int64_t argument;
  uint64_t address;
  /// The earlier access of a race, or the earlier element of a collision.
  int64_t otherSite, otherElement;
  Grid otherProgram;
  /// For an access that leaves its view, an argument whose view it enters, or -1.
  int64_t otherArgument = -1;
};

/// Runs the programs one after another, and stops before the first bad access. Only a "view"
/// fault stops nothing, so the result has at most one of those for each site, and then any other.
std::vector<Fault> launchChecked(Entry entry, const uint64_t *arguments, Grid grid,
                                 int64_t stackBytes, std::vector<Storage> storages, Views views,
                                 const IsInterrupted &isInterrupted = {});

} // namespace blockdsl
#pragma GCC visibility pop

#endif // BLOCKDSL_RUNTIME_CHECKER_H
