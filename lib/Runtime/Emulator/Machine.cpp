// Runs the clusters of a launch, one after another.
//
// Each round takes the warps in a new random order, and runs each until none of its threads can go
// on. A round in which no thread runs ends the cluster. If a thread has not finished by then, it
// waits for what can never happen, and that is reported as a deadlock.

#include "lib/Runtime/Emulator/Machine.h"

#include "lib/Runtime/Emulator/Instructions.h"
#include "lib/Runtime/Symbols.h"
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>

namespace blockdsl {
namespace emulator {

/// Unoptimised code keeps each value in a slot of its own, and a thread of a block with few warps
/// has the most values. So the threads of a block share this much, down to a least part for each.
static constexpr size_t kStackBytesOfBlock = 512 << 20, kLeastStackBytes = 2 << 20;

Machine &machine() {
  static thread_local Machine instance;
  return instance;
}

uint32_t Queue::add(Task task) {
  open.push_back(std::move(task));
  return ++added;
}

uint32_t Queue::waitUntil(size_t pending) {
  for (; groups.size() > pending; groups.pop_front())
    for (Task &task : groups.front())
      task();
  size_t unfinished = open.size();
  for (const std::vector<Task> &group : groups)
    unfinished += group.size();
  return added - unfinished;
}

void Mbarrier::settle() {
  if (missing == 0 && bytes == 0) {
    missing = expected;
    signal.include({agent, uint32_t(++phase)});
    signal.publish();
  }
}

void fail(const std::string &reason) {
  const int32_t *place = self().block->place;
  machine().failure = reason + " in thread " + std::to_string(self().number) + " of block (" +
                      std::to_string(place[0]) + ", " + std::to_string(place[1]) + ", " +
                      std::to_string(place[2]) + ")";
  for (;;)
    self().fibre.suspend();
}

void waitUntil(std::function<bool()> isReady) {
  Thread &thread = self();
  if (isReady())
    return;
  thread.isReady = std::move(isReady);
  thread.fibre.suspend();
}

void pollInLoop() {
  if (PollTimer(machine().timer).isDue())
    self().fibre.suspend();
}

void meet(Rendezvous &rendezvous, int count, const Task &action) {
  if (++rendezvous.arrived < count)
    return waitUntil([&rendezvous, round = rendezvous.round] { return rendezvous.round != round; });
  if (action)
    action();
  rendezvous.arrived = 0;
  ++rendezvous.round;
}

void synchronize(Rendezvous &rendezvous, int count) {
  rendezvous.signal.release(self().view);
  meet(rendezvous, count, [&] { rendezvous.signal.publish(); });
  rendezvous.signal.acquire(self().view);
}

void together(Slots slots, const std::function<void(Slots *)> &action) {
  Warp &warp = self().warp();
  warp.slots[self().lane()] = slots;
  meet(warp.rendezvous, kLanes, [&] { action(warp.slots); });
}

Block &blockAt(uint64_t address) {
  if (address >> kRankShift >= machine().blocks.size())
    fail("an access outside shared memory");
  return machine().blocks[address >> kRankShift];
}

uint8_t *sharedAt(uint64_t address, uint64_t bytes) {
  std::vector<uint8_t> &memory = blockAt(address).shared;
  uint64_t offset = address % (1 << kRankShift) - kSharedBase;
  if (offset >= memory.size() || offset + bytes > memory.size() || offset % bytes != 0)
    fail("a misaligned or out-of-range access to shared memory");
  return &memory[offset];
}

uint8_t *useShared(Use use, Stamp stamp, uint64_t address, uint64_t bytes) {
  uint8_t *memory = sharedAt(address, bytes);
  Block &block = blockAt(address);
  size_t offset = memory - block.shared.data();
  History::Access access{use, uint16_t(((1 << bytes) - 1) << offset % 16), uint16_t(self().number),
                         stamp};
  if (std::string race = block.histories[offset / 16].add(access, self().view); !race.empty())
    fail(race + " of byte " + std::to_string(offset));
  return memory;
}

uint8_t *globalAt(uint64_t address, uint64_t bytes) {
  if (address % bytes != 0)
    fail("a misaligned access to global memory");
  return reinterpret_cast<uint8_t *>(address);
}

static const Instructions &instructions() {
  static const Instructions all = [] {
    Instructions table;
    addThreadInstructions(table);
    addCopyInstructions(table);
    addMatrixInstructions(table);
    return table;
  }();
  return all;
}

bool knowsInstruction(const std::string &name) { return instructions().count(name); }

/// Runs a warp until none of its threads can go on. Returns whether any did.
static bool runWarp(size_t firstThread) {
  Machine &m = machine();
  bool ran = false;
  for (bool again = true; again && m.failure.empty(); ran |= again) {
    again = false;
    for (int lane = 0; lane < kLanes && m.failure.empty(); ++lane) {
      Thread &thread = *(m.current = &m.threads[firstThread + lane]);
      if (thread.fibre.finished() || (thread.isReady && !thread.isReady()))
        continue;
      thread.isReady = nullptr;
      thread.fibre.resume();
      if (m.timer.isDue() && m.isInterrupted && m.isInterrupted())
        m.failure = kInterrupted;
      again = true;
    }
  }
  return ran;
}

static void runCluster(Entry entry, const uint64_t *arguments, int threads,
                       std::mt19937_64 &random) {
  Machine &m = machine();
  size_t count = m.blocks.size() * threads;
  m.threads.resize(std::max(m.threads.size(), count));
  m.cluster = {};
  m.agents = count * kAgentsPerThread;
  for (size_t i = 0; i < count; ++i) {
    Thread &thread = m.threads[i];
    thread.block = &m.blocks[i / threads];
    thread.number = i % threads;
    thread.isReady = nullptr;
    thread.copies = thread.stores = {};
    thread.view = View(i, i - thread.lane());
    auto body = [=, &thread] {
      entry(arguments, thread.block->place);
      if (!thread.stores.groups.empty() || !thread.stores.open.empty())
        fail("an exit while TMA still reads shared memory");
    };
    if (!thread.fibre.start(std::max(kStackBytesOfBlock / threads, kLeastStackBytes), body))
      m.failure = "there is no memory for the emulator's threads";
  }
  std::vector<size_t> order(count / kLanes);
  std::iota(order.begin(), order.end(), 0);
  for (bool ran = true; ran && m.failure.empty();) {
    ran = false;
    std::shuffle(order.begin(), order.end(), random);
    for (size_t warp : order)
      ran |= runWarp(warp * kLanes);
  }
  for (size_t i = 0; i < count && m.failure.empty(); ++i)
    if (!m.threads[i].fibre.finished())
      m.failure = "deadlock: thread " + std::to_string(i) + " waits for what can never happen";
}

static void failWith(const char *message) { fail(message); }

} // namespace emulator

std::string launchEmulated(Entry entry, const uint64_t *arguments, Grid grid, int threads,
                           int64_t sharedBytes, int clusterSize, uint64_t seed,
                           const IsInterrupted &isInterrupted) {
  emulator::Machine &m = emulator::machine();
  if (m.current)
    return "the emulator is already running on this thread";
  m.isInterrupted = isInterrupted;
  m.failure.clear();
  std::mt19937_64 random(seed);
  auto [x, y, z] = grid;
  for (int64_t first = 0; first < int64_t(x) * y * z && m.failure.empty(); first += clusterSize) {
    m.blocks.clear();
    for (int64_t n = first; n < first + clusterSize; ++n)
      m.blocks.push_back({{int32_t(n % x), int32_t(n / x % y), int32_t(n / x / y), x, y, z},
                          std::vector<uint8_t>(sharedBytes, 0xff),
                          std::vector<emulator::Warp>(threads / emulator::kLanes),
                          {},
                          {},
                          std::vector<emulator::History>((sharedBytes + 15) / 16)});
    emulator::runCluster(entry, arguments, threads, random);
  }
  fflush(stdout);
  m.current = nullptr;
  m.isInterrupted = nullptr;
  // A launch that ran out of address space must not keep what it got.
  if (!m.failure.empty())
    m.threads.clear();
  return m.failure;
}

void addEmulatorSymbols(Symbols &symbols) {
  for (auto &[name, function] : emulator::instructions())
    symbols.emplace_back(emulator::kPrefix + name, addressOf(function));
  symbols.emplace_back(emulator::kPrefix + std::string("fail"), addressOf(emulator::failWith));
  symbols.emplace_back(emulator::kPrefix + std::string("poll"), addressOf(emulator::pollInLoop));
}

} // namespace blockdsl
