// Which accesses to shared memory are ordered, by vector clocks. Two that are not may give the
// right result in every schedule of the emulator, and still race on a GPU.

#ifndef BLOCKDSL_RUNTIME_EMULATOR_RACES_H
#define BLOCKDSL_RUNTIME_EMULATOR_RACES_H

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace blockdsl::emulator {

/// Those from `Wgmma` on go through the async proxy.
enum class Use : uint8_t { Load, Store, Add, Copy, Wgmma, TmaStore, TmaLoad };

/// An agent counts its accesses. Each thread has one of each kind, but a warp shares its products.
/// Each mbarrier is the agent of the TMA loads that signal it, and counts phases.
enum Agent { Itself, Copies, Stores, Products, kAgentsPerThread };

struct Stamp {
  uint32_t agent, time;
};

/// The time of each agent. Threads that have met share one.
using Clock = std::vector<uint32_t>;
using SharedClock = std::shared_ptr<const Clock>;

/// A set of finished accesses.
struct Past {
  bool includes(Stamp stamp) const;

  SharedClock learnt;
  std::array<Stamp, kAgentsPerThread> own = {};
};

/// What precedes a thread's next access, and the part of it that also precedes a proxy fence.
struct View {
  View() = default;
  View(uint32_t thread, uint32_t firstOfWarp);

  Stamp now() const { return ordered.own[Itself]; }
  void fenceProxy();

  Past ordered, fenced;
};

/// What a barrier passes from the threads that arrive to those that wait.
class Signal {
public:
  void release(View &view);
  /// Adds asynchronous work that the barrier waits for.
  void include(Stamp stamp) { ordered.include(stamp); }
  /// Ends a round or a phase.
  void publish();
  void acquire(View &view);

private:
  struct Part {
    void include(Stamp stamp);
    void release(const Past &past);
    void acquire(Past &past);

    Clock gathered;
    SharedClock published;
    /// The last clock released, and the last one before and after it acquired. A warp repeats them.
    SharedClock released, before, after;
  } ordered, fenced;
};

/// The latest accesses to 16 aligned bytes.
class History {
public:
  struct Access {
    Use use;
    uint16_t bytes;
    uint16_t thread;
    Stamp stamp;
  };
  /// Gives the race that the access would be part of, or else adds it and gives an empty string.
  std::string add(const Access &access, const View &view);

private:
  /// Reads do not race with each other, nor do additions.
  std::vector<Access> reads, additions, writes;
};

} // namespace blockdsl::emulator

#endif // BLOCKDSL_RUNTIME_EMULATOR_RACES_H
