// cp.async, TMA and mbarriers.

#include "lib/Runtime/Emulator/Machine.h"
#include <cstring>

namespace blockdsl::emulator {

static Mbarrier &mbarrierAt(uint64_t address) {
  sharedAt(address, 8);
  auto found = blockAt(address).mbarriers.find(address);
  if (found == blockAt(address).mbarriers.end())
    fail("a use of an mbarrier that was never initialised");
  return found->second;
}

static void initialize(Slots s) {
  Mbarrier &barrier = blockAt(s[0]).mbarriers[s[0]] = {};
  barrier.expected = barrier.missing = s[1];
  barrier.agent = machine().agents++;
}

static void arrive(Mbarrier &barrier, int64_t count = 1) {
  barrier.signal.release(self().view);
  if ((barrier.missing -= count) < 0)
    fail("more arrivals than an mbarrier expects");
  barrier.settle();
}

static void tryWait(Slots s) {
  Mbarrier &barrier = mbarrierAt(s[0]);
  waitUntil([&barrier, parity = s[1]] {
    if (barrier.phase % 2 == parity)
      for (Task &copy : std::exchange(barrier.inFlight, {}))
        copy();
    return barrier.phase % 2 != parity;
  });
  barrier.signal.acquire(self().view);
  s[0] = 1;
}

/// Slots: bytes, destination, source, bytes to read. Until it ends, the destination holds garbage.
static void copyAsync(Slots s) {
  uint8_t *to = sharedAt(s[1], s[0]), *from = s[3] ? globalAt(s[2], s[0]) : to;
  uint32_t number = self().copies.add([to, from, bytes = s[0], read = s[3]] {
    std::memset(to, 0, bytes);
    std::memcpy(to, from, read);
  });
  std::memset(useShared(Use::Copy, self().stamp(Copies, number), s[1], s[0]), 0xff, s[0]);
}

static void arriveAfterCopies(Slots s) {
  Mbarrier &barrier = mbarrierAt(s[0]);
  barrier.signal.release(self().view);
  barrier.signal.include(self().stamp(Copies, self().copies.added));
  barrier.inFlight.push_back([&barrier, copies = std::exchange(self().copies.open, {})] {
    for (const Task &copy : copies)
      copy();
    --barrier.missing;
    barrier.settle();
  });
}

/// Each 16 bytes of a box: where they lie in shared memory, and in global memory if in bounds.
static std::vector<std::pair<uint8_t *, uint8_t *>>
piecesOf(Use use, Stamp stamp, uint64_t mapAddress, uint64_t shared, const uint64_t *corner) {
  const auto &map = *reinterpret_cast<const EmulatedTensorMap *>(mapAddress);
  uint64_t each = 16 / map.elementBytes, count = map.box[0] / each;
  for (uint64_t i = 1; i < map.rank; ++i)
    count *= map.box[i];
  if (shared % 128 != 0)
    fail("a misaligned box in shared memory");
  std::vector<std::pair<uint8_t *, uint8_t *>> pieces;
  for (uint64_t piece = 0; piece < count; ++piece) {
    uint64_t rest = piece * each, address = map.address;
    bool inside = true;
    for (uint64_t i = 0; i < map.rank; rest /= map.box[i++]) {
      uint64_t coordinate = int32_t(corner[i]) + int64_t(rest % map.box[i]);
      inside &= coordinate < map.extents[i];
      address += coordinate * (i ? map.strides[i - 1] : map.elementBytes);
    }
    pieces.emplace_back(useShared(use, stamp, swizzled(shared + 16 * piece, map.swizzleBytes), 16),
                        inside ? globalAt(address, 16) : nullptr);
  }
  return pieces;
}

/// Slots: whether it multicasts, destination, map, the coordinates, mbarrier, the blocks to reach.
static void loadBox(Slots s) {
  uint64_t rank = reinterpret_cast<const EmulatedTensorMap *>(s[2])->rank;
  uint64_t blocks = s[0] ? s[4 + rank] : 1 << (s[1] >> kRankShift);
  for (uint64_t block = 0; blocks >> block; ++block) {
    if (!(blocks >> block & 1))
      continue;
    auto there = [&](uint64_t address) {
      return address % (1 << kRankShift) + (block << kRankShift);
    };
    Mbarrier &barrier = mbarrierAt(there(s[3 + rank]));
    auto pieces = piecesOf(Use::TmaLoad, {barrier.agent, uint32_t(barrier.phase + 1)}, s[2],
                           there(s[1]), s + 3);
    for (auto [to, from] : pieces)
      std::memset(to, 0xff, 16);

    barrier.inFlight.push_back([&barrier, pieces] {
      for (auto [to, from] : pieces)
        from ? std::memcpy(to, from, 16) : std::memset(to, 0, 16);
      barrier.bytes -= 16 * pieces.size();
      barrier.settle();
    });
  }
}

/// Slots: map, source, the coordinates.
static void storeBox(Slots s) {
  Stamp stamp = self().stamp(Stores, self().stores.added + 1);
  self().stores.add([pieces = piecesOf(Use::TmaStore, stamp, s[0], s[1], s + 2)] {
    for (auto [from, to] : pieces)
      if (to)
        std::memcpy(to, from, 16);
  });
}

/// Slots: the new map, its model, its base, its pitch.
static void deriveMap(Slots s) {
  if (s[2] % 16 != 0 || s[3] % 16 != 0)
    fail("a tensor map whose base or stride is misaligned");
  auto &map = *reinterpret_cast<EmulatedTensorMap *>(s[0]);
  map = *reinterpret_cast<const EmulatedTensorMap *>(s[1]);
  map.address = s[2];
  map.strides[0] = s[3];
}

void addCopyInstructions(Instructions &table) {
  table["block.ptx.derive_map"] = deriveMap;
  table["nvvm.mbarrier.init"] = initialize;
  table["nvvm.mbarrier.arrive"] = [](Slots s) { arrive(mbarrierAt(s[1]), s[0] ? s[2] : 1); };
  table["nvvm.mbarrier.arrive.expect_tx"] = [](Slots s) {
    mbarrierAt(s[0]).bytes += s[1];
    arrive(mbarrierAt(s[0]));
  };
  table["nvvm.mbarrier.try_wait"] = tryWait;
  table["nvvm.cp.async.shared.global"] = copyAsync;
  table["block.ptx.copy"] = copyAsync;
  table["nvvm.cp.async.commit.group"] = [](Slots) { self().copies.commit(); };
  table["nvvm.cp.async.wait.group"] = [](Slots s) {
    self().view.ordered.own[Copies].time = self().copies.waitUntil(s[0]);
  };
  table["nvvm.cp.async.mbarrier.arrive"] = arriveAfterCopies;
  table["nvvm.cp.async.bulk.tensor.shared.cluster.global"] = loadBox;
  table["nvvm.cp.async.bulk.tensor.global.shared.cta"] = storeBox;
  table["nvvm.cp.async.bulk.commit.group"] = [](Slots) { self().stores.commit(); };
  table["nvvm.cp.async.bulk.wait_group"] = [](Slots s) {
    self().view.ordered.own[Stores].time = self().stores.waitUntil(s[0]);
  };
}

} // namespace blockdsl::emulator
