// A thread's identity, its plain accesses, and its meetings with other threads.

#include "lib/Runtime/Emulator/Machine.h"
#include <cstring>

namespace blockdsl::emulator {

/// Slots: is shared, bytes in a word, words, address, predicate, then the words.
static uint8_t *accessed(Slots s, Use use) {
  return s[0] ? useShared(use, self().view.now(), s[3], s[1] * s[2]) : globalAt(s[3], s[1] * s[2]);
}

static void load(Slots s) {
  uint64_t bytes = s[1], count = s[2];
  if (uint8_t *memory = s[4] ? accessed(s, Use::Load) : nullptr)
    for (uint64_t i = 0; i < count; ++i)
      std::memcpy(&s[5 + i], memory + i * bytes, bytes);
  std::memmove(s, s + 5, count * sizeof *s);
}

static void store(Slots s) {
  if (uint8_t *memory = s[4] ? accessed(s, Use::Store) : nullptr)
    for (uint64_t i = 0; i < s[2]; ++i)
      std::memcpy(memory + i * s[1], &s[5 + i], s[1]);
}

/// Slots: whether by xor, the value, the other lane or the bits in which it differs.
static void shuffle(Slots s) {
  together(s, [](Slots *lanes) {
    for (int lane = 0; lane < kLanes; ++lane)
      lanes[lane][0] = lanes[((lanes[lane][0] ? lane : 0) ^ lanes[lane][2]) % kLanes][1];
  });
}

/// Slots: the mask of lanes, the predicate. The vote is whether it holds in all.
static void vote(Slots s) {
  together(s, [](Slots *lanes) {
    bool all = std::all_of(lanes, lanes + kLanes, [](Slots lane) { return lane[1]; });
    for (int lane = 0; lane < kLanes; ++lane)
      lanes[lane][0] = all;
  });
}

static uint64_t rankOfSelf() { return self().block - machine().blocks.data(); }

void addThreadInstructions(Instructions &table) {
  table["gpu.thread_id"] = [](Slots s) { s[0] = self().number; };
  table["gpu.block_id"] = [](Slots s) { s[0] = self().block->place[s[0]]; };
  table["gpu.grid_dim"] = [](Slots s) { s[0] = self().block->place[3 + s[0]]; };
  table["gpu.shuffle"] = shuffle;
  table["nvvm.vote.sync"] = vote;
  table["gpu.barrier"] = [](Slots) {
    synchronize(self().block->barriers[0], self().block->warps.size() * kLanes);
  };
  table["nvvm.barrier"] = [](Slots s) { synchronize(self().block->barriers[s[0] % 16], s[1]); };
  table["nvvm.cluster.wait"] = [](Slots) {
    meet(machine().cluster, machine().blocks.size() * self().block->warps.size() * kLanes);
  };
  table["nvvm.mapa"] = [](Slots s) { s[0] = s[0] % (1 << kRankShift) + (s[1] << kRankShift); };
  table["nvvm.bar.warp.sync"] = [](Slots) { synchronize(self().warp().rendezvous, kLanes); };
  table["nvvm.fence.proxy"] = [](Slots s) {
    if (s[0])
      self().view.fenceProxy();
  };
  table["nvvm.elect.sync"] = [](Slots s) {
    meet(self().warp().rendezvous, kLanes);
    s[0] = self().lane() == 0;
  };
  table["block.shared_alloc"] = [](Slots s) { s[0] += kSharedBase + (rankOfSelf() << kRankShift); };
  table["block.ptx.load"] = load;
  table["block.ptx.store"] = store;
  table["block.ptx.add"] = [](Slots s) {
    if (s[4])
      *reinterpret_cast<uint32_t *>(accessed(s, Use::Add)) += s[5];
  };
}

} // namespace blockdsl::emulator
