// Runs compiled kernels on the host: directly, or as an emulated GPU.

#ifndef BLOCKDSL_RUNTIME_LAUNCH_H
#define BLOCKDSL_RUNTIME_LAUNCH_H

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace blockdsl {

/// A compiled kernel. Each argument lies in the low bytes of its slot. `grid` holds the program's
/// three coordinates, then the grid's three extents.
using Entry = void (*)(const uint64_t *arguments, const int32_t *grid);
constexpr char kEntryName[] = "blockdsl.entry";
using Grid = std::array<int32_t, 3>;

/// A long launch calls this every few hundredths of a second, on the thread and the stack that
/// started it. If it gives true, the launch ends early, with the reason `kInterrupted`.
using IsInterrupted = std::function<bool()>;
constexpr char kInterrupted[] = "the launch was interrupted";

/// Runs every program of the grid on up to `workers` threads, which start them `inOrder` if asked.
/// Returns why the launch stopped, or nothing if it finished.
std::string launchOnCpu(Entry entry, const uint64_t *arguments, Grid grid, int64_t stackBytes,
                        int workers, bool inOrder, const IsInterrupted &isInterrupted = {});

/// The emulator's stand-in for a CUtensorMap: the arguments of `cuTensorMapEncodeTiled`.
struct EmulatedTensorMap {
  uint64_t address, elementBytes, swizzleBytes, rank;
  uint64_t extents[5], strides[4], box[5];
};

/// Runs per-thread GPU code, a block at a time. `seed` decides the order of the warps.
std::string launchEmulated(Entry entry, const uint64_t *arguments, Grid grid, int threads,
                           int64_t sharedBytes, int clusterSize, uint64_t seed,
                           const IsInterrupted &isInterrupted = {});

/// The functions that compiled kernels call, by name.
std::vector<std::pair<std::string, void *>> runtimeSymbols();

} // namespace blockdsl
#pragma GCC visibility pop

#endif // BLOCKDSL_RUNTIME_LAUNCH_H
