// One cluster of blocks, whose threads are fibres.
//
// The machine is as unkind as the hardware may be. Shared memory starts as garbage, one warp runs
// for as long as it can before another starts, and asynchronous work happens only when awaited.

#ifndef BLOCKDSL_RUNTIME_EMULATOR_MACHINE_H
#define BLOCKDSL_RUNTIME_EMULATOR_MACHINE_H

#include "lib/Runtime/Emulator/Races.h"
#include "lib/Runtime/Fibre.h"
#include "lib/Runtime/Launch.h"
#include "lib/Runtime/PollTimer.h"
#include <deque>
#include <map>
#include <utility>

namespace blockdsl::emulator {

constexpr int kLanes = 32;
/// The address of a block's first shared byte. Its rank in the cluster lies above `kRankShift`.
constexpr uint64_t kSharedBase = 1024, kRankShift = 24;

using Slots = uint64_t *;
using Task = std::function<void()>;

/// Asynchronous work, in the groups in which it was committed.
struct Queue {
  void commit() { groups.push_back(std::exchange(open, {})); }
  /// Gives the task's number, from 1.
  uint32_t add(Task task);
  /// Gives how many tasks have finished in all.
  uint32_t waitUntil(size_t pending);

  uint32_t added = 0;
  std::vector<Task> open;
  std::deque<std::vector<Task>> groups;
};

struct Rendezvous {
  int arrived = 0;
  uint64_t round = 0;
  Signal signal;
};

struct Mbarrier {
  /// Ends the phase if nothing more is expected.
  void settle();

  int64_t expected = 0, missing = 0, bytes = 0;
  uint64_t phase = 0;
  /// The copies that will signal it.
  std::vector<Task> inFlight;
  uint32_t agent = 0;
  Signal signal;
};

struct Warp {
  Rendezvous rendezvous;
  Slots slots[kLanes];
  /// A `wgmma` computes at once, but counts as reading its operands until it is awaited.
  Queue products;
};

struct Block {
  int32_t place[6];
  std::vector<uint8_t> shared;
  std::vector<Warp> warps;
  std::map<uint64_t, Mbarrier> mbarriers;
  Rendezvous barriers[16];
  std::vector<History> histories;
};

struct Thread {
  Fibre fibre;
  Block *block = nullptr;
  int number = 0;
  /// Set while it waits.
  std::function<bool()> isReady;
  Queue copies, stores;
  View view;

  Warp &warp() const { return block->warps[number / kLanes]; }
  int lane() const { return number % kLanes; }
  Stamp stamp(Agent kind, uint32_t time) const { return {view.ordered.own[kind].agent, time}; }
};

struct Machine {
  std::vector<Block> blocks;
  std::deque<Thread> threads;
  Rendezvous cluster;
  uint32_t agents = 0;
  Thread *current = nullptr;
  std::string failure;
  IsInterrupted isInterrupted;
  PollTimer timer;
};

Machine &machine();
inline Thread &self() { return *machine().current; }

/// Ends the launch.
[[noreturn]] void fail(const std::string &reason);
void waitUntil(std::function<bool()> isReady);
/// Now and then lets the machine ask whether the launch is interrupted.
void pollInLoop();
/// Waits for `count` threads. The last to come runs `action` first.
void meet(Rendezvous &rendezvous, int count, const Task &action = {});
/// A meeting that also orders the threads' accesses.
void synchronize(Rendezvous &rendezvous, int count);
/// Runs `action` once for the warp, on the slots of all its lanes.
void together(Slots slots, const std::function<void(Slots *)> &action);

Block &blockAt(uint64_t address);
/// Checks that the bytes are inside shared memory, and aligned to their number.
uint8_t *sharedAt(uint64_t address, uint64_t bytes);
/// The same, for an access that must be ordered after the earlier ones.
uint8_t *useShared(Use use, Stamp stamp, uint64_t address, uint64_t bytes);
uint8_t *globalAt(uint64_t address, uint64_t bytes);

using Instructions = std::map<std::string, void (*)(Slots)>;
void addThreadInstructions(Instructions &instructions);
void addCopyInstructions(Instructions &instructions);
void addMatrixInstructions(Instructions &instructions);

/// Where a byte lies under the swizzle for rows of that many bytes.
inline uint64_t swizzled(uint64_t address, uint64_t rowBytes) {
  return rowBytes <= 16 ? address : address ^ (address >> 3 & (rowBytes - 16));
}

} // namespace blockdsl::emulator

#endif // BLOCKDSL_RUNTIME_EMULATOR_MACHINE_H
