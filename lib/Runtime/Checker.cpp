// Checks each access of a launch, whose programs run one after another.
//
// Each run of an access is an event. Shadow memory holds, for each piece of a written array, the
// event of its last write and of one read since. An access races with such an event if that belongs
// to an earlier program, one of the two writes, they are not both atomic, and no chain of releases
// and acquires orders them:
//
//     program 0    1: store(x)    2: atomic_add(flag), which releases
//     program 1    3: atomic_add(flag), which acquires    4: load(x)
//     program 2    5: load(x)
//
// Events 4 and 5 both find event 1 in the shadow of `x`. Program 1 has acquired a release that
// covers events 1 and 2, so its load is in order. Program 2 has not, and its load is reported.
//
// Two elements of one store collide if they put different bytes at one address.

#include "lib/Runtime/Checker.h"

#include "lib/Runtime/Symbols.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace blockdsl {
namespace {

/// One run of one access. Events are numbered from 1, in the order in which they happen.
struct Event {
  Grid program;
  int32_t site;
  bool isAtomic;
};
using EventNumber = uint32_t;

/// Which events are ordered before the running program, by chains of releases and acquires.
class Order {
public:
  void startProgram() { acquired.clear(), ordered.clear(); }

  void acquire(uint64_t address) {
    if (size_t node = released.lookup(address))
      acquired.insert(node);
  }

  void release(uint64_t address, EventNumber event, EventNumber programStart) {
    if (nodes.back().last != event)
      nodes.push_back({programStart, event, {acquired.begin(), acquired.end()}});
    size_t own = nodes.size() - 1;
    size_t &node = released[address];
    if (node && !acquired.contains(node) && node != own)
      nodes.push_back({programStart, event, {own, node}});
    node = nodes.size() - 1;
  }

  bool isBefore(EventNumber event) {
    if (ordered.contains(event))
      return true;
    std::vector<size_t> pending(acquired.begin(), acquired.end());
    llvm::DenseSet<size_t> seen;
    while (!pending.empty()) {
      const Node &node = nodes[pending.back()];
      pending.pop_back();
      if (node.first <= event && event <= node.last)
        return ordered.insert(event), true;
      if (node.last > event)
        for (size_t parent : node.parents)
          if (seen.insert(parent).second)
            pending.push_back(parent);
    }
    return false;
  }

private:
  /// A release: its own program's events so far, and the releases that it passes on.
  struct Node {
    EventNumber first, last;
    std::vector<size_t> parents;
  };
  std::vector<Node> nodes{{0, 0, {}}};
  llvm::DenseMap<uint64_t, size_t> released;
  llvm::DenseSet<size_t> acquired;
  llvm::DenseSet<EventNumber> ordered;
};

/// The last write to each piece of memory, and one read that came after it.
class Shadow {
public:
  struct Cell {
    EventNumber write = 0, read = 0;
  };

  /// The cells of an aligned element, and their number.
  std::pair<Cell *, size_t> at(uint64_t address, int shift) {
    if (address >> kPageShift != number)
      page = &pages[number = address >> kPageShift];
    if (page->cells.empty() || shift < page->shift) {
      std::vector<Cell> finer(1 << (kPageShift - shift));
      for (size_t i = 0; i < finer.size() && !page->cells.empty(); ++i)
        finer[i] = page->cells[i >> (page->shift - shift)];
      *page = {std::move(finer), shift};
    }
    return {&page->cells[(address % (1 << kPageShift) >> shift << shift) >> page->shift],
            1 << (shift - page->shift)};
  }

  /// The cells of a few bytes: those in their first page, and those in the next.
  std::array<llvm::MutableArrayRef<Cell>, 2> stretch(uint64_t address, uint64_t bytes) {
    auto piece = [&](uint64_t begin, uint64_t size) -> llvm::MutableArrayRef<Cell> {
      if (size == 0)
        return {};
      Cell *first = at(begin, llvm::countr_zero(address | bytes)).first;
      return {first, size >> page->shift};
    };
    uint64_t head = std::min(bytes, (1 << kPageShift) - address % (1 << kPageShift));
    return {piece(address, head), piece(address + head, bytes - head)};
  }

  struct Window {
    uint64_t begin = 0, end = 0;
    Cell *cells = nullptr;
  };

  /// The page of the latest `at`, if it has one cell for each element of this size.
  Window window(int shift) {
    if (!page || page->shift != shift)
      return {};
    return {number << kPageShift, (number + 1) << kPageShift, page->cells.data()};
  }

private:
  static constexpr int kPageShift = 14;
  /// A cell covers `1 << shift` bytes: the smallest aligned piece accessed in the page.
  struct Page {
    std::vector<Cell> cells;
    int shift = 0;
  };
  llvm::DenseMap<uint64_t, Page> pages;
  Page *page = nullptr;
  uint64_t number = -1;
};

/// The arguments of `blockdsl.check`. `mask` may be null.
struct Request {
  int64_t site, flags, argument, bytes, count;
  const uint64_t *addresses;
  const uint8_t *mask;
  uint8_t *data;
};

constexpr int kRun = 32;

/// Whether the `kRun` elements from `first` on are all enabled, and neighbours in memory.
bool isRun(const Request &r, int64_t first) {
  uint64_t gaps = 0;
  uint8_t disabled = 0;
  for (int i = 1; i < kRun; ++i)
    gaps |= r.addresses[first + i] - r.addresses[first + i - 1] - r.bytes;
  if (r.mask)
    for (int i = 0; i < kRun; ++i)
      disabled |= r.mask[first + i] == 0;
  return !gaps && !disabled;
}

/// Loads or stores the enabled elements. `runs` tells which groups of `kRun` are runs.
template <size_t bytes>
void perform(Request r, llvm::ArrayRef<bool> runs) {
  auto move = [&](int64_t i, size_t size) {
    void *memory = reinterpret_cast<void *>(r.addresses[i]), *block = r.data + i * bytes;
    std::memcpy(r.flags & kWrites ? memory : block, r.flags & kWrites ? block : memory, size);
  };
  for (int64_t first = 0; first < r.count; first += kRun)
    if (runs[first / kRun])
      move(first, kRun * bytes);
    else
      for (int64_t i = first; i < std::min(first + kRun, r.count); ++i)
        if (!r.mask || r.mask[i])
          move(i, bytes);
}

class Checker {
public:
  Checker(std::vector<Storage> storages, Views views)
      : storages(std::move(storages)), views(std::move(views)) {
    for (auto &[argument, view] : this->views)
      for (const Storage &storage : this->storages)
        if (storage.argument == argument && !view.holds(storage.begin, storage.end - storage.begin))
          partial.insert_range(std::array<int64_t, 2>{argument, -1});
  }

  bool check(const Request &r) {
    if (events.size() == 1 || events.back().program != currentProgram()) {
      programStart = events.size();
      order.startProgram();
    }
    events.push_back({currentProgram(), int32_t(r.site), bool(r.flags & kAtomic)});
    firstLanes.clear();
    runs.clear();
    if (partial.contains(r.argument) && !(r.flags & kForeign) && !straySites.contains(r.site))
      checkViews(r);
    Storage storage{r.argument, 0, 0, true};
    for (int64_t first = 0; first < r.count; first += kRun) {
      int64_t end = std::min(first + kRun, r.count);
      runs.push_back(end - first == kRun && isRun(r, first));
      if (runs.back() && passRun(r, r.addresses[first], storage))
        continue;
      for (int64_t i = first; (i = passHarmless(r, i, end, storage)) < end; ++i) {
        if (!locate(r, r.addresses[i], r.bytes, storage))
          return report(int64_t(r.addresses[i]) >= kOverflowMark / 2 ? "overflow" : "bounds", r, i,
                        r.argument);
        if (storage.isWritten && !track(r, i, storage.argument))
          return false;
      }
    }
    for (int64_t i = 0; i < r.count && (r.flags & kReleases); ++i)
      if (!r.mask || r.mask[i])
        order.release(r.addresses[i], events.size() - 1, programStart);
    static constexpr std::array bySize{perform<1>, perform<2>, perform<4>, perform<8>};
    if (r.flags & kDelegated)
      bySize[llvm::countr_zero(uint64_t(r.bytes))](r, runs);
    return true;
  }

  std::vector<Fault> faults;

private:
  /// An argument whose view holds these bytes, or -1. Only `argument` counts, unless it is -1.
  int64_t findView(int64_t argument, uint64_t address, uint64_t bytes) const {
    for (auto &[number, view] : views)
      if ((argument < 0 || argument == number) && view.holds(address, bytes))
        return number;
    return -1;
  }

  /// Reports the first element that has left its view, unless it has left the storage too.
  void checkViews(const Request &r) {
    for (int64_t i = 0; i < r.count; ++i) {
      uint64_t address = r.addresses[i];
      if (i % kRun == 0 && i + kRun <= r.count && isRun(r, i) &&
          findView(r.argument, address, kRun * r.bytes) >= 0) {
        i += kRun - 1;
      } else if ((!r.mask || r.mask[i]) && findView(r.argument, address, r.bytes) < 0) {
        if (Storage none{}; locate(r, address, r.bytes, none)) {
          straySites.insert(r.site);
          report("view", r, i, r.argument);
          faults.back().otherArgument = findView(-1, address, r.bytes);
        }
        return;
      }
    }
  }

  /// Records the latest access in `cell`, unless another program or element has touched it.
  bool claim(Shadow::Cell &cell, bool writes) const {
    // Event 0, which stands for none, wraps to the largest number.
    EventNumber now = events.size() - 1, others = programStart - 1;
    if (cell.write - 1 < others || (writes && (cell.write == now || cell.read - 1 < others)))
      return false;
    cell = writes ? Shadow::Cell{now, 0} : Shadow::Cell{cell.write, cell.read ? cell.read : now};
    return true;
  }

  /// The usual case: records `kRun` neighbours at once, or changes nothing.
  bool passRun(const Request &r, uint64_t address, Storage &storage) {
    if (!locate(r, address, kRun * r.bytes, storage) || (r.flags & kAcquires) || address % r.bytes)
      return false;
    if (!storage.isWritten)
      return true;
    auto pieces = shadow.stretch(address, kRun * r.bytes);
    bool writes = r.flags & kWrites;
    for (auto cells : pieces)
      if (!llvm::all_of(cells, [&](Shadow::Cell copy) { return claim(copy, writes); }))
        return false;
    for (auto cells : pieces)
      for (Shadow::Cell &cell : cells)
        claim(cell, writes);
    return true;
  }

  /// Records the elements from `i` to `end` that lie in `storage` and in the shadow's latest page,
  /// while they are harmless. Returns the first enabled element that needs a closer look.
  int64_t passHarmless(Request r, int64_t i, int64_t end, Storage storage) {
    int shift = llvm::countr_zero(uint64_t(r.bytes));
    Shadow::Window window = shadow.window(shift);
    if (storage.isWritten) {
      storage.begin = std::max(storage.begin, window.begin);
      storage.end = r.flags & kAcquires ? 0 : std::min(storage.end, window.end);
    }
    uint64_t starts =
        storage.end >= storage.begin + r.bytes ? storage.end - storage.begin - r.bytes + 1 : 0;
    for (; i < end; ++i) {
      if (r.mask && !r.mask[i])
        continue;
      if (r.addresses[i] - storage.begin >= starts ||
          (storage.isWritten &&
           !claim(window.cells[(r.addresses[i] - window.begin) >> shift], r.flags & kWrites)))
        break;
    }
    return i;
  }

  /// Finds the storage that holds these bytes, starting with the last one `found`.
  bool locate(const Request &r, uint64_t address, uint64_t bytes, Storage &found) {
    auto holds = [&](const Storage &storage) {
      return storage.begin <= address && address < storage.end && bytes <= storage.end - address;
    };
    if (holds(found))
      return true;
    for (const Storage &storage : storages)
      if ((r.argument < 0 || r.argument == storage.argument) && holds(storage))
        return found = storage, true;
    // An address made from an integer may lead anywhere that the process has mapped.
    uint64_t size = getpagesize(), page = address / size * size;
    unsigned char resident;
    if (!(r.flags & kForeign) || bytes != uint64_t(r.bytes) ||
        mincore(reinterpret_cast<void *>(page), size, &resident) != 0)
      return false;
    return found = {-1, page, page + size, true}, true;
  }

  bool races(EventNumber earlier) {
    return earlier && earlier < programStart &&
           !(events[earlier].isAtomic && events.back().isAtomic) && !order.isBefore(earlier);
  }

  bool track(const Request &r, int64_t i, int64_t argument) {
    uint64_t address = r.addresses[i];
    EventNumber now = events.size() - 1;
    bool writes = r.flags & kWrites, stores = writes && !(r.flags & kAtomic);
    if (r.flags & kAcquires)
      order.acquire(address);
    auto [cells, count] = shadow.at(address, llvm::countr_zero(uint64_t(r.bytes)));
    if (stores && cells->write == now && !agrees(r, i, argument))
      return false;
    for (Shadow::Cell *cell = cells; cell != cells + count; ++cell) {
      EventNumber rival = races(cell->write)            ? cell->write
                          : writes && races(cell->read) ? cell->read
                                                        : 0;
      // Programs may all store the value that is there already.
      if (rival &&
          !(stores && cell->write &&
            std::memcmp(reinterpret_cast<void *>(address), r.data + i * r.bytes, r.bytes) == 0)) {
        report("race", r, i, argument);
        faults.back().otherSite = events[rival].site;
        faults.back().otherProgram = events[rival].program;
        return false;
      }
      if (writes)
        *cell = {now, 0};
      else if (!cell->read)
        cell->read = now;
    }
    return true;
  }

  /// Whether element `i` stores the same bytes as the first element with its address.
  bool agrees(const Request &r, int64_t i, int64_t argument) {
    if (firstLanes.empty())
      for (int64_t lane = 0; lane < r.count; ++lane)
        if (!r.mask || r.mask[lane])
          firstLanes.try_emplace(r.addresses[lane] % kOverflowMark, lane);
    int64_t first = firstLanes[r.addresses[i]];
    if (std::memcmp(r.data + first * r.bytes, r.data + i * r.bytes, r.bytes) == 0)
      return true;
    report("collision", r, i, argument);
    faults.back().otherElement = first;
    return false;
  }

  bool report(const char *kind, const Request &r, int64_t i, int64_t argument) {
    faults.push_back({kind, "", r.site, i, currentProgram(), argument, r.addresses[i], r.site, -1,
                      currentProgram()});
    return false;
  }

  std::vector<Storage> storages;
  Views views;
  /// The arguments whose views are less than their storage, and -1 if there are any.
  llvm::DenseSet<int64_t> partial;
  /// The sites that have been reported for leaving a view.
  llvm::DenseSet<int64_t> straySites;
  std::vector<Event> events{Event()};
  EventNumber programStart = 1;
  Order order;
  Shadow shadow;
  llvm::DenseMap<uint64_t, int64_t> firstLanes;
  llvm::SmallVector<bool> runs;
};

thread_local Checker *checker;

void checkAccess(int64_t site, int64_t flags, int64_t argument, int64_t bytes, int64_t count,
                 const uint64_t *addresses, const uint8_t *mask, uint8_t *data) {
  if (!checker)
    failProgram("this kernel was compiled for checked launches");
  if (!checker->check({site, flags, argument, bytes, count, addresses, mask, data}))
    failProgram("a check failed");
}

} // namespace

std::vector<Fault> launchChecked(Entry entry, const uint64_t *arguments, Grid grid,
                                 int64_t stackBytes, std::vector<Storage> storages, Views views,
                                 const IsInterrupted &isInterrupted) {
  Checker state(std::move(storages), std::move(views));
  Checker *outer = std::exchange(checker, &state);
  std::string reason = launchOnCpu(entry, arguments, grid, stackBytes, 1, true, isInterrupted);
  checker = outer;
  if (!reason.empty() && (state.faults.empty() || state.faults.back().kind == "view"))
    state.faults.push_back({"assertion", reason, -1, -1, {}, -1, 0, -1, -1, {}});
  return std::move(state.faults);
}

void addCheckerSymbols(Symbols &symbols) {
  symbols.emplace_back("blockdsl.check", addressOf(checkAccess));
}

} // namespace blockdsl
